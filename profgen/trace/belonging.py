"""Decides whether a recording is of this binary, and says what is wrong if it is not."""

from __future__ import annotations

from collections import Counter

from profgen.base.arrays import rows
from profgen.base.errors import ProfgenError
from profgen.options import Options
from profgen.trace.mappings.matching import plain_path
from profgen.trace.scan import Scan
from profgen.trace.tally import USABLE, Oddity, Outcome, Tally

# Hardware puts well under 1% of branch sources elsewhere than on branches, patched kernel code a
# few percent, and another build of the program most of them.
MAX_MISFIT_SHARE = 0.2
NOISE_SHARE = 0.02
MAX_BROKEN_SHARE = 0.5
MIN_TELLING_BRANCHES = 20  # fewer distinct branches may fit a binary by chance

_LISTED = 6
_PRINT_IT = "`perf script --show-mmap-events -F pid,ip,brstack`"


def check_fit(name: str, binary: str, misfits: int, checked: int, options: Options) -> Tally:
    """Judges the share of branch sources that are not branch instructions."""
    if misfits > MAX_MISFIT_SHARE * checked and not options.allow_mismatch:
        raise _mismatch(name, binary, f"{misfits / checked:.0%} of branch sources are no branches")
    tally = Tally()
    if misfits > NOISE_SHARE * checked:
        tally.note(Oddity.MISFIT_BRANCHES, name, misfits)
    return tally


def check_belonging(name: str, scan: Scan, options: Options) -> Tally:
    """Refuses a recording of something else. The result holds lesser doubts."""
    tally, results, binary = scan.counters.tally, scan.results, scan.space.matcher.layout.path
    if not tally.samples:
        return _check_empty(name, tally)
    _check_samples(name, scan, options)
    misfits, broken = results["edges"][2], results["runs"][2]
    doubts = check_fit(name, binary, int(misfits.sum()), results["checked_sources"], options)
    doubts += _check_mapping(name, scan, options)
    if broken.sum() > MAX_BROKEN_SHARE * results["checked_ranges"] and not options.allow_mismatch:
        raise ProfgenError(
            f"{name}: most ranges between two branches cannot have run, as if branches were "
            "missing; record all with `perf record -b`, or give --allow-mismatch"
        )
    if broken.sum() > NOISE_SHARE * results["checked_ranges"]:
        doubts.note(Oddity.BROKEN_RANGES, name, int(broken.sum()))
    if options.show_detailed_warning:
        for source, target, count in rows(results["edges"][:, misfits > 0]):
            place = f"{source:#x}" if source > 1 else "the middle of an instruction"
            doubts.details.add(
                f"{name}: {count} branches to {target:#x} from no branch, at {place}"
            )
        for start, end, count in rows(results["runs"][:, broken > 0]):
            doubts.details.add(f"{name}: {count} ranges cannot run from {start:#x} to {end:#x}")

    doubts.note(Oddity.CONTESTED, name, scan.relocator.contested)
    doubts.note(Oddity.GUESSED_FRAMES, name, _ambiguous_frames(scan))
    if options.allow_mismatch:
        return doubts
    used, strays = tally.count(*USABLE), results["stray_hits"]
    if strays > MAX_MISFIT_SHARE * (strays + used) and not doubts.oddities[Oddity.GUESSED_FRAMES]:
        share = strays / (strays + used)
        raise _mismatch(name, binary, f"{share:.0%} of samples fall inside instructions")
    is_telling = len(set(scan.counters.branches.firsts.tolist())) >= MIN_TELLING_BRANCHES
    if tally.count(Outcome.OTHER_PROGRAM) > 10 * used and not is_telling:
        raise _mismatch(name, binary, "the branches at its addresses are another program's")
    return doubts


def renamed_to(scan: Scan) -> str | None:
    """The one mapping that has the very place and size of a fixed-address binary's code."""
    space = scan.space
    if space.binary_paths or space.matcher.other_builds or space.matcher.options.mapping_name:
        return None
    fitting = [region for region in space.regions if space.matcher.has_own_layout(region)]
    paths = {region.path for region in fitting}
    is_other_build = space.matcher.layout.build_id and any(region.build_id for region in fitting)
    return paths.pop() if len(paths) == 1 and not is_other_build else None


def recorded_files(scan: Scan) -> str:
    """Programs before libraries, and those mapped most often first."""
    regions = [region for region in scan.space.regions if not region.is_anonymous]
    counts = Counter(plain_path(region.path) for region in regions)
    paths = sorted(counts, key=lambda p: (p[:1] == "[", ".so" in p or ".ko" in p, -counts[p], p))
    more = f" and {len(paths) - _LISTED} more" if len(paths) > _LISTED else ""
    return ", ".join(paths[:_LISTED]) + more


def _check_empty(name: str, tally: Tally) -> Tally:
    if Oddity.UNREADABLE_LINES in tally.oddities:
        raise ProfgenError(
            f"{name}: no samples: this is neither perf.data nor text with addresses; "
            f"print the recording with {_PRINT_IT}"
        )
    doubts = Tally()
    doubts.note(Oddity.NO_SAMPLES, name)
    return doubts


def _check_samples(name: str, scan: Scan, options: Options) -> None:
    tally = scan.counters.tally
    if tally.count(Outcome.NO_ADDRESS) == tally.samples:
        raise ProfgenError(f"{name}: the samples have no addresses; print them with {_PRINT_IT}")
    if options.event is not None and tally.count(Outcome.OTHER_EVENT) == tally.samples:
        present = ", ".join(sorted({event for event, _ in tally.outcomes if event}))
        remedy = f"it has {present}" if present else "add `event` to the fields of `perf script -F`"
        raise ProfgenError(f"{name}: no samples of the event {options.event}; {remedy}")


def _check_mapping(name: str, scan: Scan, options: Options) -> Tally:
    space, doubts = scan.space, Tally()
    layout, other_builds = space.matcher.layout, space.matcher.other_builds
    if space.binary_paths:
        doubts.note(Oddity.OTHER_BUILD, name, len(other_builds))
    elif other_builds:
        recorded = min(other_builds.values())
        raise _mismatch(name, layout.path, f"its build ID is {layout.build_id}, not {recorded}")
    elif any(space.matcher.is_binary(region.path) for region in space.regions):
        raise _mismatch(name, layout.path, "its code lies elsewhere in the file")
    elif scan.counters.tally.count(*USABLE):
        doubts.note(Oddity.NO_MAPPING, name)
    elif not space.regions and not options.allow_empty:
        raise ProfgenError(
            f"{name}: no mmap events, so the address of {layout.path} is unknown; "
            f"print the recording with {_PRINT_IT}"
        )
    else:
        wanted = "the kernel" if options.kernel else options.mapping_name or layout.path
        listing = f"{name}: no mapping of {wanted}; the recording has {recorded_files(scan)}"
        doubts.note(Oddity.NOT_MAPPED, listing)
    return doubts


def _ambiguous_frames(scan: Scan) -> int:
    """How many frames, printed as file offsets, would fit into another mapped file too."""
    offsets, counts = scan.relocator.guessed_frames()
    others = {
        (region.offset, region.offset + region.size)
        for region in (scan.space.regions if len(offsets) else ())
        if region.path.startswith("/") and not scan.space.holds_binary(region.path)
    }
    ambiguous = counts == 0
    for start, end in others:
        ambiguous |= (offsets >= start) & (offsets < end)
    return int(counts[ambiguous].sum())


def _mismatch(name: str, binary: str, evidence: str) -> ProfgenError:
    return ProfgenError(
        f"{name}: {binary} is not the binary that was recorded: {evidence}; "
        "use that very build, or --allow-mismatch"
    )
