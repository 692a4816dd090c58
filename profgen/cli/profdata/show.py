"""`profgen-profdata show`: a profile in the layout of `llvm-profdata show`.

`profgen show` takes the flags of `add_llvm_flags` too, and then comes here.
"""

from __future__ import annotations

import argparse
import logging

from profgen.base.errors import ProfgenError
from profgen.base.files import check_output, read_input
from profgen.cli.correlation_flags import add_warnings_flag
from profgen.cli.flags import FlagParser, add_kind_flags, whole_number
from profgen.cli.printing import add_output_flag, write_verbatim
from profgen.cli.profdata.flags import subcommand_parser
from profgen.merging.kinds import Kind, checked_kind, warn_of_unused
from profgen.model.summary import CUTOFF_SCALE, HOT_CUTOFF
from profgen.options import flag_of
from profgen.readers.instr.correlation.options import Correlation
from profgen.views.llvm.request import Request
from profgen.views.llvm.tables import encode_lines

log = logging.getLogger("profgen")

DESCRIPTION = "Prints an instrumentation, sample or memory profile as `llvm-profdata show` does."

SWITCHES = {
    "detailed_summary": "add how many of the largest counts make up each share of the sum",
    "hot_func_list": "add the hot functions",
}
INSTR_SWITCHES = {
    "ic_targets": "add the targets of indirect calls to each listed function",
    "show_vtables": "add its vtables",
    "memop_sizes": "add the sizes of its memory operations",
    "showcs": "take the context-sensitive records",
    "covered": "print only the names of the functions that ran",
    "text": "print only the listed functions, in the text format",
    "list_below_cutoff": "list the functions that --value-cutoff would leave out",
    "binary_ids": "add the build IDs",
    "profile_version": "add the version of the format",
    "temporal_profile_traces": "add the temporal traces",
}
SAMPLE_SWITCHES = {
    "show_prof_sym_list": "add the profile symbol list",
    "show_sec_info_only": "print only the sections of an extbinary file",
}
INSTR_FLAGS = [*INSTR_SWITCHES, "value_cutoff", "detailed_summary_cutoffs"]
LLVM_FLAGS = [*SWITCHES, *INSTR_FLAGS, *SAMPLE_SWITCHES, "show_format", "memory", "profiled_binary"]


def run(arguments: list[str]) -> int:
    parser = subcommand_parser("show", DESCRIPTION)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a profile")
    add_output_flag(parser)
    add("--all-functions", action="store_true", help="list every function")
    add("--function", metavar="NAME", help="list this one; with instrumentation, a part will do")
    add("--counts", action="store_true", help="add the counters of each listed function")
    add("--topn", type=whole_number, metavar="N", help="add the N hottest functions")
    add("--json", action="store_true", help="the same as --show-format=json")
    add_kind_flags(parser)
    add_llvm_flags(parser, "more to show")
    add = parser.add_argument_group("in place of a profile").add_argument
    add("--debug-info", metavar="FILE", help="a build with -profile-correlate=debug-info")
    add_warnings_flag(add)
    flags = parser.parse(arguments)
    check_output(flags.output, keep=filter(None, [flags.file, flags.debug_info]))
    if flags.debug_info:
        return _run_for_debug_info(parser, flags)
    if flags.file is None:
        parser.error("name a profile, or a binary with --debug-info")
    return run_parsed(parser, flags, flags.kind)


def add_llvm_flags(parser: FlagParser, title: str) -> None:
    """Adds LLVM_FLAGS."""
    add = parser.add_argument_group(title).add_argument
    for name, text in (SWITCHES | INSTR_SWITCHES | SAMPLE_SWITCHES).items():
        add(flag_of(name), action="store_true", help=text)
    add(
        "--value-cutoff",
        type=whole_number,
        metavar="N",
        help="leave out the functions whose counters are all below N",
    )
    add(
        "--detailed-summary-cutoffs",
        type=_cutoffs,
        action="extend",
        metavar="N,...",
        help="the shares for --detailed-summary, in millionths",
    )
    add("--memory", action="store_true", help="print the memory profile")
    add("--profiled-binary", metavar="FILE", help="the program that wrote a raw one")
    add("--show-format", choices=("text", "json", "yaml"), help="JSON is for sample profiles")


def _cutoffs(text: str) -> list[int]:
    cutoffs = [whole_number(word) for word in text.split(",")]
    if max(cutoffs) > CUTOFF_SCALE:
        raise argparse.ArgumentTypeError(f"{max(cutoffs)} is over {CUTOFF_SCALE} millionths")
    return cutoffs


def run_parsed(parser: FlagParser, flags: argparse.Namespace, wanted: Kind | None) -> int:
    flags.json |= flags.show_format == "json"
    if flags.memory:
        return _run_for_memory(parser, flags)
    request = Request._make(getattr(flags, field) for field in Request._fields)
    if flags.show_format == "yaml":
        parser.error("--show-format=yaml is for memory profiles and --debug-info only")
    if flags.all_functions and flags.function:
        log.warning("--function has no effect beside --all-functions")
    data = read_input(flags.file)
    if checked_kind(data, flags.file, wanted) == "instr":
        from profgen.views.llvm.instr import show_instr

        _check_instr_flags(parser, flags)
        warn_of_unused("instrumentation profiles", parser.given(flags, SAMPLE_SWITCHES))
        write_verbatim(flags.output, show_instr(data, flags.file, request))
    else:
        from profgen.views.llvm.sample import show_sample

        if flags.json and flags.function and not flags.all_functions:
            parser.error("JSON holds all functions; drop --function")
        warn_of_unused("sample profiles", parser.given(flags, INSTR_FLAGS))
        write_verbatim(flags.output, show_sample(data, flags.file, request))
    return 0


def _run_for_debug_info(parser: FlagParser, flags: argparse.Namespace) -> int:
    from profgen.readers.instr.correlation.records import InstrumentedBinary  # slow to import
    from profgen.views.llvm.correlation import summary_lines, yaml_lines

    if flags.json or flags.show_format == "json":
        parser.error("--debug-info has no JSON form; use --show-format=yaml")
    unused = *INSTR_FLAGS, "hot_func_list", "function", "topn", "memory"
    warn_of_unused("--debug-info", {flags.file: flags.file} | parser.given(flags, unused))
    options = Correlation("debug-info", max_warnings=flags.max_debug_info_correlation_warnings)
    binary = InstrumentedBinary(flags.debug_info, options)
    if flags.show_format == "yaml":
        lines = yaml_lines(binary)
    else:
        lines = summary_lines(binary, names=flags.show_prof_sym_list, size=flags.detailed_summary)
    write_verbatim(flags.output, encode_lines(lines))
    return 0


def _run_for_memory(parser: FlagParser, flags: argparse.Namespace) -> int:
    from profgen.cli.profdata.show_memory import show_memory  # few profiles need it

    if flags.json:
        parser.error("a memory profile has no JSON form; drop --memory or the format")
    unused = *SWITCHES, *INSTR_FLAGS, *SAMPLE_SWITCHES, "function", "topn"
    warn_of_unused("memory profiles", parser.given(flags, unused))
    data = read_input(flags.file)
    write_verbatim(flags.output, show_memory(data, flags.file, flags.profiled_binary))
    return 0


def _check_instr_flags(parser: FlagParser, flags: argparse.Namespace) -> None:
    if flags.json:
        raise ProfgenError(
            f"{flags.file}: LLVM's JSON is for sample profiles; use `profgen show --json`"
        )
    if flags.text and flags.covered:
        parser.error("choose one of --text and --covered")
    if flags.hot_func_list and max(flags.detailed_summary_cutoffs or [HOT_CUTOFF]) < HOT_CUTOFF:
        parser.error(f"--hot-func-list needs a cutoff of {HOT_CUTOFF} or more; add one")
