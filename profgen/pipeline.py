"""The main job, stage by stage: inputs, counters, samples, profile."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from profgen.accounting import Account
from profgen.base.errors import ProfgenError
from profgen.base.files import PathLike
from profgen.base.inputs import Inputs, InputSpec, expand_inputs, input_specs, read_input_list
from profgen.base.progress import Stage
from profgen.counting.finishing import drop_cold_functions, finish
from profgen.counting.methods import count_profile
from profgen.counting.selection import Selection, select
from profgen.model.sample import SampleProfile
from profgen.options import Options
from profgen.profile import Profile, load, model_of
from profgen.trace.counters import Counters
from profgen.trace.inputs import read_all
from profgen.trace.reading import Input
from profgen.trace.saved_counters import address_base, format_counters
from profgen.trace.target import Target
from symbolizer.binary import Binary

if TYPE_CHECKING:
    from concurrent.futures import Executor


def generate(
    binary: PathLike,
    perfscript: Inputs | None = None,
    *,
    perfdata: Inputs | None = None,
    unsymbolized_profile: Inputs | None = None,
    input_files: PathLike | None = None,
    llvm_sample_profile: PathLike | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Profile:
    """Makes the sample profile of `binary`.

    `perfscript`, `perfdata` and `unsymbolized_profile` each take a file, folder, pattern or URL, or
    a list of those and of (path, weight) pairs; all inputs add up. `input_files` names a file that
    lists more. `executor` reads them in parallel. `options` are the other flags, with
    underscores: `trim_cold_profile=True`. Bad input raises ProfgenError.
    """
    settings = Options(**options)
    listed = [] if input_files is None else read_input_list(input_files)
    recordings = [*input_specs(perfscript), *input_specs(perfdata), *listed]
    sources = list_sources(recordings, input_specs(unsymbolized_profile))
    if llvm_sample_profile is None:
        return _from_samples(open_binary(binary, settings), sources, settings, executor)
    if sources:
        raise ProfgenError("--llvm-sample-profile takes no other input; use `profgen merge`")
    return _from_profile(open_binary(binary, settings), os.fspath(llvm_sample_profile), settings)


def open_binary(path: PathLike, options: Options, code_only: bool = False) -> Binary:
    with Stage("opening the binary"):
        return Binary(
            os.fspath(path),
            None if options.debug_binary is None else os.fspath(options.debug_binary),
            None if options.dwp is None else os.fspath(options.dwp),
            use_probes=not options.use_dwarf_correlation and options.compiler != "gcc",
            functions_from_symbols=options.load_function_from_symbol,
            code_only=code_only,
            jobs=options.jobs or len(os.sched_getaffinity(0)),
        )


def list_sources(recordings: Iterable[InputSpec], saved: Iterable[InputSpec]) -> list[Input]:
    return [Input(*found) for found in expand_inputs(recordings)] + [
        Input(*found, is_saved_counters=True) for found in expand_inputs(saved)
    ]


def save_counters(
    binary: Binary, sources: list[Input], options: Options
) -> tuple[bytes, dict[str, Any]]:
    """The text that --skip-symbolization writes, and the run summary."""
    with Stage("counting"):
        selection, account = _read(binary, sources, options, None)
        counters, base = selection.counters, address_base(binary.layout, options)
        if selection.has_contexts:
            from profgen.counting.contexts.profile import key_counters

            text = format_counters(*key_counters(counters, binary, options), base)
        else:
            text = format_counters(None, counters.ranges, counters.branches, base)
    account.report_samples(is_empty=not counters.total)
    return text, account.summary


def _read(
    binary: Binary, sources: list[Input], options: Options, executor: Executor | None
) -> tuple[Selection, Account]:
    if not sources:
        raise ProfgenError("no input; name a recording with --perfscript or --perfdata")
    reduction = read_all(sources, Target.of(binary), options, executor)
    selection = select(reduction.sum.result(), options)
    if selection.is_timer:
        from profgen.counting.timer.flow import estimate_flow

        selection = selection._replace(counters=estimate_flow(selection.counters, binary))
    elif not (selection.has_contexts or _names_all_functions(options)):
        ranges, branches = selection.counters.ranges, selection.counters.branches
        binary.limit_functions(ranges.firsts, ranges.seconds, branches.firsts, branches.seconds)
    return selection, Account(selection, reduction.files, binary, options)


def _names_all_functions(options: Options) -> bool:
    """Whether the profile may need functions that have no samples."""
    is_asked = options.fill_zero_for_all_funcs or options.populate_profile_symbol_list
    return is_asked or options.compiler == "gcc"


def _from_samples(
    binary: Binary, sources: list[Input], options: Options, executor: Executor | None
) -> Profile:
    with Stage("counting"):
        selection, account = _read(binary, sources, options, executor)
        profile = count_profile(selection, binary, options)
        profile = finish(profile, binary, options)
    account.report_samples(is_empty=_is_empty(profile))
    account.report_quality(profile)
    return Profile(profile, account.summary)


def _from_profile(binary: Binary, path: str, options: Options) -> Profile:
    profile = model_of(load(path))
    if profile.top_count and profile.probe_based != binary.uses_probes:
        kind = "probes, but the binary has none" if profile.probe_based else "lines, not probes"
        raise ProfgenError(
            f"{path}: the profile is by {kind}; "
            "name the binary that it was made from, with the same --use-dwarf-correlation"
        )
    if profile.flat_contexts:
        from profgen.counting.contexts.profile import reprocess_contexts

        profile = reprocess_contexts(profile, path, binary, options)
    elif options.trim_cold_profile:
        profile = drop_cold_functions(profile, options)
    profile = finish(profile, binary, options)
    if _is_empty(profile) and not options.allow_empty:
        raise ProfgenError(f"{path}: no samples are left; --allow-empty writes the profile anyway")
    account = Account(select(Counters(), options), [], binary, options)
    account.report_quality(profile)
    return Profile(profile, account.summary)


def _is_empty(profile: SampleProfile) -> bool:
    return not profile.nodes.totals[profile.nodes.is_top].any()
