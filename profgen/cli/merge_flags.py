"""The flags of `profgen merge` and `profgen-profdata merge`, and the options behind them."""

from __future__ import annotations

import argparse
from dataclasses import fields
from typing import Any

from profgen.base.inputs import FAILURE_MODES, read_lines
from profgen.cli.correlation_flags import add_correlation_flags, correlation_of
from profgen.cli.flags import FlagParser, add_kind_flags, add_option, fraction, whole_number
from profgen.merging.options import ColdContexts, MergeOptions, NameFilter, Supplement, TraceLimits
from profgen.options import Options

DESCRIPTION = """\
Adds up sample profiles, or instrumentation profiles (raw, indexed or text) and memory profiles.
A folder stands for the profiles in it. The flags are those of `llvm-profdata merge`."""

PREVIOUS_INDEXED_VERSION = 11  # what LLVM 22 means by it

_Settings = dict[str, Any]  # the keywords of `add_argument`


def _switch(text: str, default: bool | None = False) -> _Settings:
    return {"action": "store_true", "default": default, "help": text}


def _number(text: str, default: int | None = None) -> _Settings:
    text += f" ({default})" if default else ""
    return {"type": whole_number, "default": default, "metavar": "N", "help": text}


def _word(metavar: str, text: str) -> _Settings:
    return {"default": None, "metavar": metavar, "help": text}


def _list(metavar: str, text: str) -> _Settings:
    return {"action": "append", "default": [], "metavar": metavar, "help": text}


INSTR_FLAGS = {
    "--sparse": _switch("leave out functions that never ran"),
    "--keep-vtable-symbols": _switch("keep the names of vtables"),
    "--indexed-version": _number("default: one that suits the inputs' compiler"),
    "--write-prev-version": _switch(f"the same as --indexed-version={PREVIOUS_INDEXED_VERSION}"),
    "--temporal-profile-trace-reservoir-size": _number("traces to keep", TraceLimits().number),
    "--temporal-profile-max-trace-length": _number("functions in each", TraceLimits().length),
    "--profiled-binary": _word("FILE", "the program that wrote the raw memory profiles"),
    "--memprof-version": _number("of a memory profile, 2 to 4 (default: an indexed input's, or 3)"),
    "--memprof-full-schema": _switch("keep all its statistics (default: if an input does)", None),
    "--memprof-random-hotness": _switch("make its allocations cold or not at random, for tests"),
    "--memprof-random-hotness-seed": _number("for that (default: the time)", 0),
    "--supplement-instr-with-sample": _word(
        "FILE", "raise the cold functions that this sample profile finds warm or hot"
    ),
    "--instr-prof-cold-threshold": _number("their largest count (default: from the summary)", 0),
    "--suppl-min-size-threshold": _number("their fewest counters", Supplement().min_size),
    "--zero-counter-threshold": {
        **_word("SHARE", "only mark those with more counters at 0 than this (%(default)s)"),
        "type": fraction,
        "default": Supplement().zero_share,
    },
}

SAMPLE_FLAGS = {
    "--carried-input": _list(
        "BINARY,[WEIGHT,]INPUT",
        "an input that was recorded on that build, and is carried to the one of --to",
    ),
    "--to": _word("BINARY", "the build that the sum is for"),
    "--profile-isfs": _switch("text and binary inputs have flow-sensitive discriminators"),
    "--gcov-version": _number("of GCC's format (default: the inputs')"),
    "--output-size-limit": _number("leave out the coldest functions to fit so many bytes", 0),
    "--split-layout": _switch("set apart the functions into which nothing was inlined"),
    "--convert-sample-profile-layout": {
        "choices": ("nest", "flat"),
        "default": None,
        "help": "nest calling contexts, or flatten them and all inlined copies",
    },
    "--sample-merge-cold-context": _switch("merge cold contexts by their last frames"),
    "--sample-frame-depth-for-cold-context": _number("frames that they keep", ColdContexts().depth),
    "--sample-trim-cold-context": _switch("leave out cold contexts, after any merging"),
    "--compress-all-sections": _switch("compress extbinary output"),
    "--use-md5": _switch("store names as hashes in extbinary output"),
    "--prof-sym-list": _word("FILE", "names for extbinary's symbol list, one on each line"),
    "--drop-profile-symbol-list": _switch("leave out the inputs' symbol lists"),
    "--gen-partial-profile": _switch(
        "mark extbinary as partial, so that no function is cold for lack of samples "
        "(default: if an input is)",
        None,
    ),
    "--extbinary-write-vtable-type-prof": _switch("keep vtable counts (default: if any)", None),
}

# The options of the main job that LLVM's merge obeys too.
PASS_OPTIONS = (
    "profile_summary_cold_count",
    "profile_summary_cutoff_cold",
    "profile_summary_contextless",
    "generate_merged_base_profiles",
)


def add_flags(parser: FlagParser, output_help: str) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a file, folder, pattern or URL")
    add("-o", "--output", **_word("FILE", output_help))
    add("--weighted-input", **_list("WEIGHT,INPUT", "an input whose counts are multiplied"))
    add("-f", "--input-files", **_list("FILE", "a list with [WEIGHT,]INPUT on each line"))
    add("--dump-input-file-list", **_switch("print such a list of all inputs, and stop"))
    modes = "fail if any input is bad (default), if all are, or never"
    add("--failure-mode", choices=FAILURE_MODES, default="any", help=modes)
    add("-r", "--remapping-file", **_word("FILE", "rename functions: OLD NEW on each line"))
    add("--function", **_word("REGEX", "keep only the functions that match"))
    add("--no-function", **_word("REGEX", "leave out the functions that match"))
    add("-j", "--num-threads", **_number("an upper bound; one thread is used"))
    add_kind_flags(parser)

    add = parser.add_argument_group("output format").add_argument
    for format, text in (
        ("extbinary", "extensible binary, or indexed for instrumentation profiles (default)"),
        ("binary", "plain binary, or indexed for instrumentation profiles"),
        ("text", "text"),
        ("gcc", "GCC's, which is the default and the only one for GCC's profiles"),
    ):
        add(f"--{format}", dest="format", action="store_const", const=format, help=text)

    for kind, table in ("instrumentation", INSTR_FLAGS), ("sample", SAMPLE_FLAGS):
        group = parser.add_argument_group(f"{kind} profiles")
        for flag, settings in table.items():
            group.add_argument(flag, **settings)
    for option in fields(Options):
        if option.name in PASS_OPTIONS:
            add_option(group, option)
    add_correlation_flags(parser)


def merge_options(flags: argparse.Namespace) -> MergeOptions:
    remapping = None
    if flags.remapping_file:
        from profgen.merging.remapping import Remapping  # a tenth of a small merge's time

        remapping = Remapping(flags.remapping_file)
    symbols = read_lines(flags.prof_sym_list, "names") if flags.prof_sym_list else []
    seed = flags.memprof_random_hotness_seed
    return MergeOptions(
        kind=flags.kind,
        failure_mode=flags.failure_mode,
        names=NameFilter(flags.function, flags.no_function),
        remapping=remapping,
        sparse=flags.sparse,
        keep_vtable_symbols=flags.keep_vtable_symbols,
        traces=TraceLimits(
            flags.temporal_profile_trace_reservoir_size, flags.temporal_profile_max_trace_length
        ),
        supplement=Supplement(
            flags.supplement_instr_with_sample or "",
            flags.zero_counter_threshold,
            flags.suppl_min_size_threshold,
            flags.instr_prof_cold_threshold,
        ),
        correlation=correlation_of(flags),
        profiled_binary=flags.profiled_binary,
        random_hotness_seed=seed if flags.memprof_random_hotness else None,
        layout=flags.convert_sample_profile_layout,
        cold_contexts=ColdContexts(
            flags.sample_merge_cold_context,
            flags.sample_trim_cold_context,
            flags.sample_frame_depth_for_cold_context,
        ),
        symbols=[name for _, name in symbols],
        drop_symbols=flags.drop_profile_symbol_list,
        partial=flags.gen_partial_profile,
        flow_sensitive=flags.profile_isfs,
        passes=Options(**{name: getattr(flags, name) for name in PASS_OPTIONS}),
    )
