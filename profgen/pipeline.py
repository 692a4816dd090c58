"""The main job, stage by stage: inputs, counters, samples, profile."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from profgen import accounting
from profgen.counting.adjustments import raise_to_call_counts, recompute_totals
from profgen.counting.finishing import density, drop_cold_functions, finish
from profgen.counting.gcc import count_for_gcc
from profgen.counting.lines import count_lines, count_vtables
from profgen.counting.probes import count_probes
from profgen.counting.selection import Selection, select
from profgen.counting.timer import estimate_flow
from profgen.errors import ProfgenError, as_profgen_error
from profgen.files import PathLike
from profgen.fleet.reduction import read_all
from profgen.inputs import InputSpec, expand_inputs, read_input_list
from profgen.options import Options
from profgen.profile import Profile, load, model_of
from profgen.trace.data_access import read_data_accesses
from profgen.trace.reading import Source
from profgen.trace.saved_counters import address_base, format_counters
from profgen.trace.target import Target
from symbolizer.binary import Binary
from writers.model import SampleProfile

if TYPE_CHECKING:
    from concurrent.futures import Executor

Inputs = PathLike | Iterable[InputSpec] | None

log = logging.getLogger("profgen")


def generate(
    binary: PathLike,
    perfscript: Inputs = None,
    *,
    perfdata: Inputs = None,
    unsymbolized_profile: Inputs = None,
    input_files: PathLike | None = None,
    llvm_sample_profile: PathLike | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Profile:
    """Makes the sample profile of `binary`.

    `perfscript`, `perfdata` and `unsymbolized_profile` each take a file, folder, pattern or URL, or
    a list of those and of (path, weight) pairs; all inputs add up. `input_files` names a file that
    lists more. `executor` reads them in parallel. `options` are the command line's flags, with
    underscores: `trim_cold_profile=True`. Bad input raises ProfgenError.
    """
    settings = Options(**options)
    with as_profgen_error():
        sources = list_sources(perfscript, perfdata, unsymbolized_profile, input_files)
        if llvm_sample_profile is None:
            return _from_samples(open_binary(binary, settings), sources, settings, executor)
        if sources:
            raise ProfgenError("--llvm-sample-profile takes no other input; use `profgen merge`")
        return _from_profile(open_binary(binary, settings), llvm_sample_profile, settings)


def open_binary(path: PathLike, options: Options) -> Binary:
    return Binary(
        os.fspath(path),
        None if options.debug_binary is None else os.fspath(options.debug_binary),
        None if options.dwp is None else os.fspath(options.dwp),
        use_probes=not options.use_dwarf_correlation and options.compiler != "gcc",
        functions_from_symbols=options.load_function_from_symbol,
    )


def list_sources(
    perfscript: Inputs, perfdata: Inputs, unsymbolized_profile: Inputs, input_files: PathLike | None
) -> list[Source]:
    listed = None if input_files is None else read_input_list(input_files)
    if listed == []:
        raise ProfgenError(f"{input_files}: lists no files; put one path on each line")
    return [
        Source(*found, is_saved_counters)
        for inputs, is_saved_counters in (
            (perfscript, False),
            (perfdata, False),
            (listed, False),
            (unsymbolized_profile, True),
        )
        for found in expand_inputs(
            [inputs] if isinstance(inputs, str | os.PathLike) else inputs or ()
        )
    ]


class _Reading(NamedTuple):
    selection: Selection
    summary: dict[str, Any]


def save_counters(
    binary: Binary, sources: list[Source], options: Options
) -> tuple[bytes, dict[str, Any]]:
    """The text that --skip-symbolization writes, and the run summary."""
    reading = _read(binary, sources, options, None)
    counters, base = reading.selection.counters, address_base(binary.layout, options)
    if reading.selection.has_contexts:
        from profgen.counting.contexts import key_counters

        text = format_counters(*key_counters(counters, binary, options), base)
    else:
        text = format_counters(None, counters.ranges, counters.branches, base)
    _conclude(binary, reading, options, is_empty=not counters.ranges.size + counters.branches.size)
    return text, reading.summary


def _read(
    binary: Binary, sources: list[Source], options: Options, executor: Executor | None
) -> _Reading:
    if not sources:
        raise ProfgenError("no input; name a recording with --perfscript or --perfdata")
    reduction = read_all(sources, Target.of(binary), options, executor)
    selection = select(reduction.counters, options)
    if selection.is_timer:
        selection = selection._replace(counters=estimate_flow(selection.counters, binary))
    return _Reading(selection, accounting.summarize_run(selection, reduction.files))


def _from_samples(
    binary: Binary, sources: list[Source], options: Options, executor: Executor | None
) -> Profile:
    reading = _read(binary, sources, options, executor)
    profile = _count(reading.selection, binary, options)
    is_empty = not _has_samples(profile)
    if options.trim_cold_profile and not reading.selection.has_contexts:
        drop_cold_functions(profile, options)
    finish(profile, binary, options)
    trimming = options.trim_cold_profile and reading.selection.counters.ranges.total
    _conclude(binary, reading, options, is_empty=is_empty and not trimming)
    _require_samples(profile, binary.path, options)
    reading.summary["hints"] = accounting.missing_build_flags(reading.selection, profile, binary)
    return _hand_out(profile, reading.summary, options)


def _from_profile(binary: Binary, path: PathLike, options: Options) -> Profile:
    profile = model_of(load(path))
    if profile.functions and profile.probe_based != binary.uses_probes:
        kind = "probes, but the binary has none" if profile.probe_based else "lines, not probes"
        raise ProfgenError(
            f"{path}: the profile is by {kind}; "
            "name the binary that it was made from, with the same --use-dwarf-correlation"
        )
    if profile.flat_contexts:
        from profgen.counting.contexts import reprocess_contexts

        profile = reprocess_contexts(profile, os.fspath(path), binary, options)
    elif options.trim_cold_profile:
        drop_cold_functions(profile, options)
    finish(profile, binary, options)
    _require_samples(profile, os.fspath(path), options)
    return _hand_out(profile, {"samples": 0, "used": 0, "dropped": {}, "hints": []}, options)


def _count(selection: Selection, binary: Binary, options: Options) -> SampleProfile:
    counters, accesses = selection.counters, options.data_access_perftrace
    if accesses is not None and (selection.has_contexts or binary.uses_probes):
        raise ProfgenError(
            f"{accesses}: vtable counts need a profile by lines, without contexts; "
            "add --ignore-stack-samples and --use-dwarf-correlation"
        )
    if options.compiler == "gcc":
        return count_for_gcc(counters, binary, all_functions=options.fill_zero_for_all_funcs)
    if selection.has_contexts:
        from profgen.counting.contexts import count_contexts  # networkx is slow to import

        return count_contexts(counters, binary, options)
    count = count_probes if binary.uses_probes else count_lines
    profile = count(counters, binary, all_functions=options.fill_zero_for_all_funcs)
    if accesses is not None:
        loads = read_data_accesses(accesses, Target.of(binary), options)
        if not count_vtables(profile, loads, binary):
            log.warning("%s: no sample loads from a vtable of %s", accesses, binary.path)
    for samples in profile.functions.values():
        raise_to_call_counts(samples)
        if options.update_total_samples:
            recompute_totals(samples)
    return profile


def _conclude(binary: Binary, reading: _Reading, options: Options, *, is_empty: bool) -> None:
    selection, summary = reading
    if is_empty and not options.allow_empty:
        first, *others = (file["path"] for file in summary["files"])
        inputs = f"{first} and {len(others)} more" if others else first
        raise ProfgenError(f"{inputs}: {accounting.why_empty(selection, summary, binary)}")
    accounting.warn_about(selection.counters.tally)
    for warning in binary.warnings():
        log.warning("%s", warning)
    if summary["samples"]:
        log.info("%s", accounting.describe_samples(summary))


def _has_samples(profile: SampleProfile) -> bool:
    return any(samples.total for samples in profile.functions.values())


def _require_samples(profile: SampleProfile, name: str, options: Options) -> None:
    if not _has_samples(profile) and not options.allow_empty:
        cause = "--trim-cold-profile left no samples" if options.trim_cold_profile else "no samples"
        raise ProfgenError(f"{name}: {cause} in the profile; --allow-empty writes it anyway")


def _hand_out(profile: SampleProfile, summary: dict[str, Any], options: Options) -> Profile:
    summary["density"] = density(profile, options.profile_density_cutoff_hot)
    summary["enough_samples"] = summary["density"] >= options.profile_density_threshold
    for line in (accounting.describe_density(summary["density"], options), *summary["hints"]):
        log.info("%s", line)
    return Profile(profile, summary)
