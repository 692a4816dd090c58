"""Chooses the perf events that make the profile, since samples of different ones do not add up.

Counters are kept apart by event until all inputs are read, so that many files give what one does.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace

from profgen.trace.counters import Counters, CounterSum, Pairs, check_total
from profgen.trace.tally import Outcome, Tally, WarningKind

CountersByEvent = dict[str, Counters]

UNNAMED = ""  # the event of samples that name none, and of saved counters; it is always used

# What events count, the best for a profile first. Each processor has its own names for it.
_TIME = (
    r"(cpu[-_])?cycles|cpu_clk_unhalted\..*|ls_not_halted_cyc",
    r"cpu-clock|task-clock",
    r"instructions|inst_retired.*",
)
_BRANCHES = (
    r"br_inst_retired\.(near_)?taken|ex_ret_brn_tkn|retired_taken_branch_instructions|branch-brs"
    r"|(r|type 4 config 0x)0*(20)?c4|event=0x0*c4(,umask=0x(20|c0))?",
    r"branches|branch-instructions|br_inst_retired\.all_branches|br_retired",
)
_MISSES = r"mis(s|p|_pred)"
_SETTINGS = r",?\b(period|freq|name|branch_type|call-graph|max-stack)=[^,]*"


def is_wanted(name: str, wanted: str | None) -> bool:
    """Whether --event names this event. `cycles` also stands for `cpu_core/cycles/P`."""
    if wanted is None:
        return True
    parts = (name, *name.split("/"))
    spellings = {*parts, *(part.rpartition(":")[0] for part in parts)} - {""}
    return not spellings.isdisjoint((wanted, *re.findall(r"(?:[^,/]|/[^/]*/)+", wanted)))


class EventSum:
    """Adds up the counters of any inputs, and chooses among their events at the end."""

    def __init__(self, keeps_all: bool) -> None:
        self._keeps_all = keeps_all
        self._sums: defaultdict[str, CounterSum] = defaultdict(CounterSum)
        self._total = 0.0

    def add(self, by_event: CountersByEvent) -> None:
        for event, counters in by_event.items():
            self._total += counters.total
            check_total(self._total, "the inputs together")
            self._sums[event].add(counters)

    def result(self) -> Counters:
        by_event = {event: each.result() for event, each in sorted(self._sums.items())}
        tally = Tally()
        if not self._keeps_all:
            named = {event: each for event, each in by_event.items() if event != UNNAMED}
            branching = {e: each.branches.total for e, each in named.items() if each.branches.size}
            timing = {e: each.hits.total for e, each in named.items() if each.hits.size}
            with_branches, with_hits = _best(branching, _BRANCHES + _TIME), _best(timing, _TIME)
            for event in timing.keys() - with_hits:
                by_event[event] = _without_hits(by_event[event])
            if spare := sorted(branching.keys() - with_branches):
                choice = f"took {', '.join(with_branches)}, left out {', '.join(spare)}"
                tally.warn(WarningKind.SEVERAL_EVENTS, choice)
            for event in spare:
                by_event[event] = _without_branches(by_event[event])
        total = CounterSum()
        for counters in by_event.values():
            if any(table.size for table in counters.tables):
                total.add(counters)
            else:
                tally += counters.tally
        result = total.result()
        return replace(result, tally=result.tally + tally)


def _best(totals: dict[str, float], preferred: tuple[str, ...]) -> list[str]:
    """The events that count the most suitable thing, or else the most often sampled one."""
    families: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for event in totals:
        name = _plain_name(event)
        ranks = [rank for rank, pattern in enumerate(preferred) if re.fullmatch(pattern, name)]
        last = len(preferred) + bool(re.search(_MISSES, name))
        families[(ranks[0], "") if ranks else (last, name)].append(event)
    order = sorted(families, key=lambda f: (f[0], -sum(totals[e] for e in families[f]), f[1]))
    return families[order[0]] if order else []


def _plain_name(event: str) -> str:
    """Without the kind of core, the modifiers and the settings that leave its meaning alone."""
    name = event.lower()
    if found := re.fullmatch(r"([^/]+)/(.*)/:?\w*", name):
        name = re.sub(_SETTINGS, "", found[2]).lstrip(",") or found[1]
    return re.sub(r":[ukhigpsdwebr]+$", "", name).replace(":", ".")


def _without_hits(counters: Counters) -> Counters:
    return replace(counters, hits=Pairs.empty(), tally=_dropping(counters.tally, Outcome.TIMER))


def _without_branches(counters: Counters) -> Counters:
    tally = replace(_dropping(counters.tally, Outcome.FLAT, Outcome.STACKED), callerless=0)
    return replace(counters, ranges=Pairs.empty(), branches=Pairs.empty(), tally=tally)


def _dropping(tally: Tally, *dropped: Outcome) -> Tally:
    outcomes: Counter[tuple[str, Outcome]] = Counter()
    for (event, outcome), count in tally.outcomes.items():
        outcomes[event, Outcome.OTHER_EVENT if outcome in dropped else outcome] += count
    return replace(tally, outcomes=outcomes)
