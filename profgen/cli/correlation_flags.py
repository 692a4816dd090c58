"""The flags of `merge` for raw profiles that hold only counters."""

import argparse
from collections.abc import Callable

from profgen.base.errors import ProfgenError
from profgen.cli.flags import whole_number
from profgen.readers.instr.correlation.options import Correlation


def add_correlation_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("raw profiles of -profile-correlate").add_argument
    add("--binary-file", metavar="FILE", help="the unstripped binary, for =binary")
    add("--debug-info", metavar="FILE", help="the binary or its debug file, for =debug-info")
    add(
        "--correlate",
        choices=("", "binary", "debug-info"),
        metavar="KIND",
        help="binary or debug-info: find each profile's file by its build ID",
    )
    add(
        "--debug-file-directory",
        action="append",
        default=[],
        metavar="DIR",
        help="look in DIR/.build-id",
    )
    add("--debuginfod", action="store_true", help="then ask the servers in DEBUGINFOD_URLS")
    add_warnings_flag(add)


def add_warnings_flag(add: Callable[..., object]) -> None:
    add(
        "--max-debug-info-correlation-warnings",
        type=whole_number,
        default=Correlation.max_warnings,
        metavar="N",
        help="about functions that are left out; 0 shows all (default: %(default)s)",
    )


def correlation_of(flags: argparse.Namespace) -> Correlation | None:
    folders, max_warnings = flags.debug_file_directory, flags.max_debug_info_correlation_warnings
    by_build_id = bool(folders or flags.debuginfod)
    if bool(flags.binary_file) + bool(flags.debug_info) + by_build_id > 1:
        raise ProfgenError(
            "--binary-file and --debug-info exclude each other, --debug-file-directory and "
            "--debuginfod; give one"
        )
    if by_build_id != bool(flags.correlate):
        raise ProfgenError(
            "--correlate goes with --debug-file-directory or --debuginfod; give both or neither"
        )
    if by_build_id:
        return Correlation(flags.correlate, "", folders, flags.debuginfod, max_warnings)
    if flags.binary_file:
        return Correlation("binary", flags.binary_file, max_warnings=max_warnings)
    if flags.debug_info:
        return Correlation("debug-info", flags.debug_info, max_warnings=max_warnings)
    return None
