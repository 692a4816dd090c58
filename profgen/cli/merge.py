"""`profgen merge`: adds up profiles."""

from __future__ import annotations

import argparse
import os
import re
from itertools import chain
from typing import TYPE_CHECKING

from profgen.base.errors import ProfgenError
from profgen.base.files import STANDARD_STREAM, check_output, is_url, write_output
from profgen.base.inputs import Input, expand_inputs, parse_weighted, read_input_list
from profgen.cli import merge_flags
from profgen.cli.flags import FlagParser
from profgen.combining import combine
from profgen.instrumentation import InstrumentationProfile
from profgen.merging.kinds import warn_of_unused
from profgen.merging.merge import input_files

if TYPE_CHECKING:
    from profgen.profile import Profile


def run(arguments: list[str]) -> int:
    parser = FlagParser("profgen merge", description=merge_flags.DESCRIPTION)
    merge_flags.add_flags(parser, "with --text, the default is standard output")
    return run_parsed(parser, parser.parse(arguments))


def run_parsed(parser: FlagParser, flags: argparse.Namespace) -> int:
    inputs = [Input(path) for path in flags.inputs]
    inputs += [parse_weighted(text, "--weighted-input") for text in flags.weighted_input]
    inputs += [entry for path in flags.input_files for entry in read_input_list(path)]
    if flags.dump_input_file_list:
        listing = "".join(f"{weight},{path}\n" for path, weight in input_files(inputs))
        write_output(STANDARD_STREAM, os.fsencode(listing))
        return 0
    if flags.output is None and flags.format != "text":
        parser.error("name the output with -o, or use --text")
    output = STANDARD_STREAM if flags.output is None else flags.output
    carried: dict[str, list[Input]] = {}
    for text in flags.carried_input:
        binary, _, rest = text.partition(",")
        if not (binary and rest):
            parser.error(f"--carried-input takes BINARY,INPUT, not {text!r}")
        has_weight = re.match(r"\d+,", rest)
        own = parse_weighted(rest, "--carried-input") if has_weight else Input(rest)
        carried.setdefault(binary, []).append(own)
    options = merge_flags.merge_options(flags)
    check_output(output, keep=filter(None, [*carried, flags.to, options.supplement.path]))
    _check_output_is_not_read([*inputs, *chain(*carried.values())], output)
    profile = combine(inputs, options, carried, flags.to)
    if isinstance(profile, InstrumentationProfile):
        unused = *merge_flags.SAMPLE_FLAGS, *merge_flags.PASS_OPTIONS
        warn_of_unused("instrumentation profiles", parser.given(flags, unused))
        _write_instr(profile, output, flags)
    elif flags.supplement_instr_with_sample:
        raise ProfgenError(
            "the inputs are sample profiles; give --supplement-instr-with-sample an "
            "instrumentation profile as its input"
        )
    else:
        warn_of_unused("sample profiles", parser.given(flags, merge_flags.INSTR_FLAGS))
        _write_sample(profile, output, flags)
    return 0


def _check_output_is_not_read(inputs: list[Input], output: str) -> None:
    """Through a folder or pattern, the same command run twice would count everything twice."""
    if not (os.path.isfile(output) and os.path.getsize(output)):
        return
    for path, _ in inputs:
        if not (is_url(path) or os.path.isfile(path)):
            found = (os.path.realpath(file) for file, _ in expand_inputs([path]))
            if os.path.realpath(output) in found:
                raise ProfgenError(
                    f"{output} is the output and lies in {path}, so its counts would be added "
                    "again; delete it or write elsewhere, or list the inputs one by one"
                )


def _write_instr(profile: InstrumentationProfile, output: str, flags: argparse.Namespace) -> None:
    version = flags.indexed_version
    if version is None and flags.write_prev_version:
        version = merge_flags.PREVIOUS_INDEXED_VERSION
    profile.write(
        output,
        flags.format or "extbinary",
        indexed_version=version,
        memprof_version=flags.memprof_version,
        memprof_full_schema=flags.memprof_full_schema,
    )


def _write_sample(profile: Profile, output: str, flags: argparse.Namespace) -> None:
    from profgen.profile import model_of  # instrumentation profiles need not wait for it

    version = model_of(profile).gcov_version
    if not version:
        warn_of_unused("LLVM's profiles", {"--gcov-version": flags.gcov_version})
    format = flags.format or ("gcc" if version else "extbinary")
    if format != "extbinary":
        symbols, partial = flags.prof_sym_list, flags.gen_partial_profile
        unused = {"--prof-sym-list": symbols, "--gen-partial-profile": partial}
        warn_of_unused(f"the {format} format", unused)
    profile.write(
        output,
        format,
        use_md5=flags.use_md5,
        compress=flags.compress_all_sections,
        vtables=flags.extbinary_write_vtable_type_prof,
        gcov_version=version if flags.gcov_version is None else flags.gcov_version,
        split_layout=flags.split_layout,
        size_limit=flags.output_size_limit,
    )
