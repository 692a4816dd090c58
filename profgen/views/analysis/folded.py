"""Folded stacks: `main;work;bump 12` on each line, for flame-graph tools and speedscope."""

from __future__ import annotations

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike, open_output
from profgen.model.sample import NO_LOCATION
from profgen.passes.trie import ROOT
from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.names import readable

MAX_SIZE = 2 << 30  # every line repeats its callers, so the size grows with the square of the depth


def write_folded(trie: CountedTrie, path: PathLike, *, full_names: bool) -> None:
    stacks = _by_label(trie, full_names)
    _check_size(stacks)
    with open_output(path) as stream:
        if stacks.own[ROOT]:
            stream.write(b"(pruned) %d\n" % stacks.own[ROOT])
        frames: list[bytes] = []
        for node, entering in stacks.visits():
            if not entering:
                frames.pop()
                continue
            frames.append(stacks.function(node).encode())
            if stacks.own[node]:
                stream.write(b"%s %d\n" % (b";".join(frames), stacks.own[node]))


def _by_label(trie: CountedTrie, full_names: bool) -> CountedTrie:
    """The format has no call sites, so contexts that differ only in those become one."""
    stacks, places = CountedTrie(), [ROOT]
    stacks.own[ROOT] = trie.own[ROOT]
    for node in trie.nodes:
        name = readable(trie.function(node))
        label = (name.full if full_names else name.short).replace(";", ",")
        places.append(stacks.child(places[trie.parent(node)], NO_LOCATION, label))
        stacks.own[places[node]] += trie.own[node]
    return stacks


def _check_size(stacks: CountedTrie) -> None:
    lengths = [0]
    for node in stacks.nodes:
        lengths.append(lengths[stacks.parent(node)] + len(stacks.function(node)) + 1)
    size = sum(length for length, own in zip(lengths, stacks.own, strict=True) if own)
    if size > MAX_SIZE:
        raise ProfgenError(
            f"the folded stacks would take {size >> 30} GiB, and the limit is {MAX_SIZE >> 30}; "
            "prune the tree first (--min-share)"
        )
