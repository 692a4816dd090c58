"""The settings of a merge, and the warnings that merges of both kinds give."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike
from profgen.base.inputs import FAILURE_MODES, FailureMode
from profgen.merging.kinds import Kind
from profgen.model.sample import SampleProfile, guid_text
from profgen.options import Options
from profgen.readers.instr.correlation.options import Correlation

if TYPE_CHECKING:
    from profgen.merging.remapping import Remapping

log = logging.getLogger("profgen")

SampleLayout = Literal["nest", "flat"]
Carrier = Callable[[SampleProfile, str], SampleProfile]
"""Carries the profile of the named input to the revision of the sum."""

MSVC_NAME = re.compile(r"\?[?@$\w]+")
POSIX_CLASS = re.compile(r"\[:[a-z]+:\][^\]]*\]")


class NameFilter:
    """`--function` and `--no-function`: regular expressions that may match anywhere in a name."""

    def __init__(self, include: str | None, exclude: str | None) -> None:
        self._include, self._exclude = include, exclude
        self._patterns = {text: _compile(text) for text in (include, exclude) if text}

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def keeps(self, name: str, is_hash: bool = False) -> bool:
        """A name that is an MD5 hash matches also if the pattern is the whole original name."""
        if self._exclude and self._matches(self._exclude, name, is_hash):
            return False
        return not self._include or self._matches(self._include, name, is_hash)

    def _matches(self, text: str, name: str, is_hash: bool) -> bool:
        return bool(self._patterns[text].search(name)) or (is_hash and name == guid_text(text))


def _compile(pattern: str) -> re.Pattern[str]:
    if POSIX_CLASS.search(pattern):  # Python would take it for something else
        raise ProfgenError(f"{pattern!r}: POSIX classes are not supported; write ranges like [0-9]")
    try:
        return re.compile(re.escape(pattern) if MSVC_NAME.fullmatch(pattern) else pattern)
    except re.error as error:
        raise ProfgenError(f"{pattern!r} is not a regular expression: {error}") from error


class TraceLimits(NamedTuple):
    number: int = 100
    length: int = 10_000


class Supplement(NamedTuple):
    """`--supplement-instr-with-sample` and its thresholds."""

    path: str = ""
    zero_share: float = 0.7  # of a function's counters, above which they tell nothing
    min_size: int = 10  # counters; a smaller function is inlined early anyway
    cold_threshold: int = 0  # 0 takes the summary's


class ColdContexts(NamedTuple):
    """What becomes of calling contexts below the cold count."""

    merge: bool = False
    trim: bool = False
    depth: int = 1  # the frames that a merged context keeps


@dataclass(frozen=True, eq=False, repr=False)
class MergeOptions:
    kind: Kind | None = None
    failure_mode: FailureMode = "any"
    names: NameFilter | None = None
    remapping: Remapping | None = None

    sparse: bool = False
    keep_vtable_symbols: bool = False
    traces: TraceLimits = field(default_factory=TraceLimits)
    supplement: Supplement = field(default_factory=Supplement)
    correlation: Correlation | None = None
    profiled_binary: PathLike | None = None  # of raw memory profiles
    random_hotness_seed: int | None = None  # None keeps the measured hotness

    layout: SampleLayout | None = None
    cold_contexts: ColdContexts = field(default_factory=ColdContexts)
    symbols: Sequence[str] = ()  # to add to the profile symbol list
    drop_symbols: bool = False  # those of the inputs
    partial: bool | None = None  # None: if an input is
    flow_sensitive: bool = False  # of the inputs whose format cannot tell
    passes: Options = field(default_factory=Options)  # thresholds and nesting, as in the main job

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("kind", self.kind, (None, "sample", "instr")),
            ("failure_mode", self.failure_mode, FAILURE_MODES),
            ("layout", self.layout, (None, "nest", "flat")),
        ):
            if value not in choices:
                raise ProfgenError(f"{option} cannot be {value!r}; choose from {choices}")


def likewise(functions: int) -> str:
    return f" ({functions} functions in all)" if functions > 1 else ""


def warn_of_overflow(function: str, name: str, functions: int) -> None:
    log.warning(
        "%s: counter overflow in %s%s: the sum stops at the largest count; "
        "lower the weights, or look for a damaged input",
        *(name, function, likewise(functions)),
    )
