"""The context tree that the library hands out."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike
from profgen.base.printable import printable
from profgen.model.sample import context_text
from profgen.passes.trie import ROOT
from profgen.views.analysis import folded
from profgen.views.analysis.changes import Comparison
from profgen.views.analysis.counted import CountedTrie
from profgen.views.analysis.functions import Functions, context_row
from profgen.views.analysis.names import readable
from profgen.views.analysis.overview import counted
from profgen.views.analysis.queries import Query, matching, require_match
from profgen.views.analysis.rows import CallRow, ChangeRow, ContextRow, FunctionRow
from profgen.views.notebook import markup
from profgen.views.notebook.icicle import icicle_figure
from profgen.views.notebook.table import Table

if TYPE_CHECKING:
    import networkx
    import pandas

_CALLER = re.compile(r"(.+):([0-9.]+)")


class ContextTree:
    """Where a profile's samples are: a node for each calling context and each inlined copy.

    A function is given by its mangled, demangled or short name, by a part of one, by a pattern
    with `*` and `?`, or by a compiled regular expression. Shares are fractions of the whole
    profile, in a subtree too.
    """

    def __init__(self, trie: CountedTrie) -> None:
        self._trie = trie

    @cached_property
    def graph(self) -> networkx.DiGraph[int]:
        """A tree under node 0, which stands for the whole profile. Copy it before changing it.

        Each node has `function`, `name`, `callsite`, `self`, `cumulative`, `head` and `preinlined`.
        """
        trie = self._trie
        for node, attributes in trie.graph.nodes.items():
            function = trie.function(node)
            attributes.update(
                {
                    "function": printable(function),
                    "name": readable(function).full,
                    "self": trie.own[node],
                    "cumulative": trie.cumulative[node],
                    "head": trie.head[node],
                    "preinlined": trie.is_preinlined(node),
                }
            )
        return trie.graph

    @property
    def total(self) -> int:
        """The samples in this tree."""
        return self._trie.cumulative[ROOT]

    def __len__(self) -> int:
        return len(self._trie.nodes)

    def hottest(
        self, count: int = 10, by: Literal["self", "cumulative"] = "self"
    ) -> Table[ContextRow]:
        """The contexts with the most samples."""
        _check_choice(by, "self", "cumulative")
        counts = self._trie.own if by == "self" else self._trie.cumulative
        return self._contexts(heapq.nlargest(count, self._trie.nodes, key=counts.__getitem__))

    def functions(self) -> Table[FunctionRow]:
        """Each function over all its contexts, by self samples."""
        return Table(FunctionRow, map(self._functions.row, self._functions.ranked))

    def find(self, function: Query) -> Table[ContextRow]:
        """Every context of a function, by cumulative samples."""
        return self._by_weight(self._functions.nodes_of(matching(self._functions.nodes, function)))

    def preinlined(self) -> Table[ContextRow]:
        """The calls that the pre-inliner chose to inline, by cumulative samples."""
        trie = self._trie
        chosen = (node for node in trie.nodes if trie.is_preinlined(node))
        return self._by_weight(chosen)

    def callers(self, function: Query) -> Table[CallRow]:
        """The functions that call it or have it inlined."""
        return Table(CallRow, self._functions.neighbours(self._named(function), callers=True))

    def callees(self, function: Query) -> Table[CallRow]:
        """The functions that it calls or has inlined."""
        return Table(CallRow, self._functions.neighbours(self._named(function), callers=False))

    def context(self, node: ContextRow | int) -> str:
        """The whole context of a row or node as a text profile has it: `main:1 @ work`."""
        return context_text(self._trie.context(self._node(node)))

    def subtree(self, top: ContextRow | int | Query) -> ContextTree:
        """The tree under a row, a node, a context like `main:1 @ work`, or a function.

        For a function, the trees under all its contexts are added up.
        """
        if not isinstance(top, str | re.Pattern):  # a node from pandas is no `int`
            tops = {self._node(top)}
        elif isinstance(top, str) and " @ " in top:
            tops = self._follow(top)
        else:
            tops = self._functions.nodes_of(self._named(top))
        return self if ROOT in tops else ContextTree(self._trie.below(tops))

    def prune(self, share: float) -> ContextTree:
        """Without the contexts below `share` (0.01 is 1%), whose samples go to their callers."""
        if not 0 <= share <= 1:
            raise ProfgenError(f"the share {share} is not between 0 and 1; for 1%, give 0.01")
        return ContextTree(self._trie.above(share))

    def diff(
        self, base: ContextTree, by: Literal["function", "context"] = "function"
    ) -> Table[ChangeRow]:
        """How each share of self samples differs from that in `base`, largest change first."""
        _check_choice(by, "function", "context")
        if not isinstance(base, ContextTree):
            raise TypeError("the base must be a context tree, such as `old_profile.contexts`")
        comparison = Comparison(base._trie, self._trie)
        rows = comparison.functions() if by == "function" else comparison.contexts()
        return Table(ChangeRow, rows)

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each context, with its node as the index. Needs the extra `notebook`."""
        return self._contexts(self._trie.nodes).to_pandas().set_index("node")

    def icicle(self, limit: int = 2000) -> Any:
        """A zoomable plotly figure of the `limit` heaviest contexts. Needs the extra `notebook`."""
        return icicle_figure(self._trie, limit)

    def write_folded(self, path: PathLike, *, full_names: bool = False) -> None:
        """Saves folded stacks, which flamegraph.pl and speedscope open."""
        folded.write_folded(self._trie, path, full_names=full_names)

    def __repr__(self) -> str:
        return f"<ContextTree: {self._extent()}>"

    def _repr_html_(self) -> str:
        return markup.tree_html(self._trie, "Context tree", self._extent())

    def _extent(self) -> str:
        return f"{counted(len(self), 'context')}, {counted(self.total, 'sample')}"

    @cached_property
    def _functions(self) -> Functions:
        return Functions(self._trie)

    def _contexts(self, nodes: Iterable[int]) -> Table[ContextRow]:
        return Table(ContextRow, (context_row(self._trie, node) for node in nodes))

    def _by_weight(self, nodes: Iterable[int]) -> Table[ContextRow]:
        return self._contexts(sorted(nodes, key=lambda node: (-self._trie.cumulative[node], node)))

    def _named(self, function: Query) -> set[str]:
        return require_match(self._functions.named, function)

    def _node(self, given: ContextRow | int) -> int:
        node = given.node if isinstance(given, ContextRow) else given
        if node not in self._trie.graph or (
            isinstance(given, ContextRow) and given != context_row(self._trie, node)
        ):
            raise ProfgenError(f"node {node} is not of this tree; each tree numbers its own nodes")
        return node

    def _follow(self, text: str) -> set[int]:
        """The nodes at the end of a context, whose frames may have any spelling of their names."""
        trie, nodes, site = self._trie, {ROOT}, ""
        for frame in text.removeprefix("[").removesuffix("]" * text.startswith("[")).split(" @ "):
            caller = _CALLER.fullmatch(frame)
            name = caller[1] if caller else frame
            nodes = {
                child
                for node in nodes
                for child in trie.graph.successors(node)
                if site in ("", trie.site(child))
                and name in (trie.function(child), *readable(trie.function(child)))
            }
            if not nodes:
                raise ProfgenError(f"no context goes on to {frame!r}; look it up with find()")
            site = caller[2] if caller else ""
        return nodes


def trie_of(tree: ContextTree) -> CountedTrie:
    """For the other views; the trie is not public."""
    return tree._trie


def _check_choice(given: str, *choices: str) -> None:
    if given not in choices:
        raise ProfgenError(f"by={given!r} is not known; choose {' or '.join(map(repr, choices))}")
