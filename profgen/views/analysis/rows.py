"""The rows that answer questions about a profile.

`function` is a name as the profile has it, and `name` is its demangled form. A share is a
fraction of the whole profile, from 0 to 1.
"""

from __future__ import annotations

from typing import NamedTuple


class ContextRow(NamedTuple):
    node: int
    parent: int
    depth: int
    function: str
    name: str
    callsite: str
    path: str  # the innermost frames, in short names
    self: int
    cumulative: int
    head: int
    self_share: float
    cumulative_share: float
    preinlined: bool


class FunctionRow(NamedTuple):
    """All contexts of a function. A sample under recursive calls counts once."""

    function: str
    name: str
    self: int
    cumulative: int
    head: int
    self_share: float
    cumulative_share: float
    contexts: int


class CallRow(NamedTuple):
    """A caller or a callee."""

    function: str
    name: str
    calls: int  # sampled call instructions; none where the call was inlined
    cumulative: int  # samples in the callee's contexts under the caller
    cumulative_share: float


class ChangeRow(NamedTuple):
    """The self samples of a function or context, in the base profile and now."""

    function: str
    name: str
    path: str
    base_self: int
    self: int
    base_share: float
    self_share: float
    change: float  # self_share - base_share
