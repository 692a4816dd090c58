"""Folded stacks: `main;work;bump 12` on each line, for flame-graph tools and speedscope."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from profgen.base.arrays import distinct, numbered, rows
from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike, open_output
from profgen.model.sample import ROOT
from profgen.model.trees import path_sums
from profgen.model.walks import DepthFirst
from profgen.views.analysis.counted import CountedTree
from profgen.views.analysis.names import readable

MAX_SIZE = 2 << 30  # every line repeats its callers, so the size grows with the square of the depth


def write_folded(tree: CountedTree, path: PathLike, *, full_names: bool) -> None:
    labels, stacks = _by_label(tree, full_names)
    _check_size(labels, stacks)
    order = DepthFirst.youngest_first(stacks.parents).order[ROOT + 1 :]
    with open_output(path) as stream:
        if stacks.own[ROOT]:
            stream.write(b"(pruned) %d\n" % stacks.own[ROOT])
        frames: list[bytes] = []
        columns = (stacks.depths, stacks.functions, stacks.own)
        for depth, label, own in rows(column[order] for column in columns):
            frames[depth - 1 :] = [labels[label]]
            if own:
                stream.write(b"%s %d\n" % (b";".join(frames), own))


def _by_label(tree: CountedTree, full_names: bool) -> tuple[list[bytes], CountedTree]:
    """A tree whose functions index the labels.

    The format has no call sites, so contexts that differ only in those become one.
    """
    used = distinct(tree.functions)
    names = (readable(tree.profile.names[function]) for function in used.tolist())
    texts = [(name.full if full_names else name.short).replace(";", ",") for name in names]
    labels, numbers = numbered([text.encode() for text in texts])
    functions, sites = numbers[np.searchsorted(used, tree.functions)], np.zeros_like(tree.sites)
    return labels, replace(tree, functions=functions, sites=sites).regrafted(tree.parents)


def _check_size(labels: list[bytes], stacks: CountedTree) -> None:
    widths = np.array([len(label) + bool(label) for label in labels])[stacks.functions]
    size = int(path_sums(stacks.parents, widths)[np.flatnonzero(stacks.own)].sum())
    if size > MAX_SIZE:
        raise ProfgenError(
            f"the folded stacks would take {size >> 30} GiB, and the limit is {MAX_SIZE >> 30}; "
            "prune the tree first (--min-share)"
        )
