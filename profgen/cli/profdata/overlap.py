"""`profgen-profdata overlap`: the measures of `llvm-profdata overlap`, in its layout.

`profgen overlap` takes the flags of `add_llvm_flags` too, and then comes here.
"""

from __future__ import annotations

import argparse

from profgen.base.files import check_output
from profgen.cli.flags import FlagParser, add_kind_flags, whole_number
from profgen.cli.printing import add_output_flag, write_verbatim
from profgen.cli.profdata.flags import subcommand_parser
from profgen.merging.kinds import warn_of_unused
from profgen.similarity.overlap import read_pair
from profgen.views.llvm.tables import encode_lines

DESCRIPTION = "Compares two profiles of one kind as `llvm-profdata overlap` does."

LLVM_FLAGS = ["function", "value_cutoff", "similarity_cutoff", "cs"]


def run(arguments: list[str]) -> int:
    parser = subcommand_parser("overlap", DESCRIPTION)
    add_pair(parser)
    add_output_flag(parser)
    add_kind_flags(parser)
    add_llvm_flags(parser, "functions to list, and records to compare")
    flags = parser.parse(arguments)
    check_output(flags.output, keep=(flags.base, flags.test))
    return run_parsed(parser, flags)


def add_pair(parser: FlagParser) -> None:
    parser.add_argument("base", metavar="BASE", help="a profile")
    parser.add_argument("test", metavar="TEST", help="the profile to compare it with")


def add_llvm_flags(parser: FlagParser, title: str) -> None:
    """Adds LLVM_FLAGS."""
    add = parser.add_argument_group(title).add_argument
    add("--function", metavar="NAME", help="list the functions with this in their name")
    add(
        "--value-cutoff",
        type=whole_number,
        metavar="N",
        help="list those with a count of N or more in TEST",
    )
    add(
        "--similarity-cutoff",
        type=whole_number,
        metavar="N",
        help="list those whose samples are less than N millionths alike",
    )
    add("--cs", action="store_true", help="compare the context-sensitive instrumentation")


def run_parsed(parser: FlagParser, flags: argparse.Namespace) -> int:
    paths = flags.base, flags.test
    kind, files = read_pair(paths, flags.kind)
    if kind == "instr":
        from profgen.similarity.llvm.instr import instr_lines

        warn_of_unused("instrumentation profiles", parser.given(flags, ["similarity_cutoff"]))
        lines = instr_lines(files, paths, flags.function, flags.value_cutoff, flags.cs)
    else:
        from profgen.similarity.llvm.sample import sample_lines

        warn_of_unused("sample profiles", parser.given(flags, ["cs"]))
        cutoffs = flags.value_cutoff, flags.similarity_cutoff
        lines = sample_lines(files, paths, flags.function, *cutoffs)
    write_verbatim(flags.output, encode_lines(lines))
    return 0
