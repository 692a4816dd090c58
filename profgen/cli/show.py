"""`profgen show`: what is in a profile or a recording."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import BinaryIO

from profgen.base.errors import ProfgenError
from profgen.base.file_kinds import (
    HEAD_SIZE,
    INSTR_KINDS,
    RECORDING_KINDS,
    SAMPLE_FORMATS,
    file_kind,
)
from profgen.base.files import STANDARD_STREAM, check_output, open_input, read_input, write_output
from profgen.base.redaction import redacted
from profgen.cli.flags import (
    FlagParser,
    add_debug_info_flags,
    debug_info_options,
    percentage,
    whole_number,
)
from profgen.cli.profdata import show as llvm_show
from profgen.merging.kinds import Kind
from profgen.options import Options, flag_of
from profgen.readers.sample.reader import read_sample_profile
from profgen.views.analysis.counted import CountedTree
from profgen.views.analysis.subject import Subject
from profgen.views.exports.folded import write_folded
from profgen.views.exports.pprof import write_pprof
from profgen.views.terminal.instr import show_instr
from profgen.views.terminal.recording import draw_census
from profgen.views.terminal.sample import Request, SampleView
from profgen.views.terminal.screen import Screen

SAMPLE, INSTR, RECORDING = "a sample profile", "an instrumentation profile", "a recording"

OWN_FLAGS = "tree", "min_share", "base", "folded", "full_names", "pprof", "binary"  # not LLVM's

# The flags that some kinds of file have no use for.
KINDS_OF_FLAG = {
    "sample": {SAMPLE},
    "instr": {INSTR},
    **{flag: {SAMPLE, INSTR} for flag in ("function", "all_functions", "counts")},
    **{flag: {SAMPLE} for flag in OWN_FLAGS},
}

DESCRIPTION = """\
Shows a sample profile (its kind, summary, hottest functions and contexts), an
instrumentation profile, or a recording (its events and binaries). The content
tells which it is."""

EXAMPLES = """\
examples:
  profgen show app.prof --tree --min-share 1
  profgen show app.prof --function 'Parser::*'
  profgen show new.prof --base old.prof
  profgen show app.prof --folded -o app.folded
  profgen show app.prof --pprof --binary app -o app.pb.gz
  profgen show app.prof --function parse --counts --binary app"""


def run(arguments: list[str]) -> int:
    parser = _parser()
    flags = _parse(parser, arguments)
    inputs = flags.file, flags.base, flags.binary, flags.debug_binary, flags.dwp
    check_output(flags.output, keep=filter(None, inputs))
    if llvm_flags := parser.given(flags, llvm_show.LLVM_FLAGS):
        return _run_as_llvm(parser, flags, next(iter(llvm_flags)))
    with open_input(flags.file) as stream:
        head = stream.read(HEAD_SIZE)
        kind = _kind(head, flags.file)
        for flag, kinds in KINDS_OF_FLAG.items():
            if getattr(flags, flag) and kind not in kinds:
                raise ProfgenError(
                    f"{flags.file}: {flag_of(flag)} does not apply to {kind}; leave it out"
                )
        if kind == RECORDING:
            text: str | None = _recording_text(head, stream, flags)
        else:
            text = (_sample_text if kind == SAMPLE else _instr_text)(head + stream.read(), flags)
    if text is not None:
        write_output(flags.output, text.encode())
    return 0


def _run_as_llvm(parser: FlagParser, flags: argparse.Namespace, llvm_flag: str) -> int:
    for flag in (*OWN_FLAGS, "json"):
        if getattr(flags, flag):
            parser.error(f"{llvm_flag} prints LLVM's layout, which has no {flag_of(flag)}")
    flags.topn = flags.top
    wanted: Kind | None = "sample" if flags.sample else "instr" if flags.instr else None
    return llvm_show.run_parsed(parser, flags, wanted)


def _kind(head: bytes, path: str) -> str:
    kind = file_kind(head)
    if kind in SAMPLE_FORMATS:
        return SAMPLE
    if kind in RECORDING_KINDS:
        return RECORDING
    if kind in INSTR_KINDS:
        return INSTR
    read_sample_profile(head, path)  # it names a faulty line, and files that are given by mistake
    raise ProfgenError(f"{path}: neither a profile nor a recording; check the path")


def _sample_text(data: bytes, flags: argparse.Namespace) -> str | None:
    """None after an export, which writes the output itself."""
    tree, base = CountedTree.of(read_sample_profile(data, flags.file), flags.file), None
    if flags.base is not None:
        base = CountedTree.of(read_sample_profile(read_input(flags.base), flags.base), flags.base)
    options = Options(**debug_info_options(flags))
    subject = Subject(tree, base).with_binary(flags.binary, options, flags.source_dir)
    top = 0 if flags.all_functions else flags.top
    request = Request(flags.function, flags.tree, flags.counts, flags.min_share, top)
    view = SampleView(subject, SAMPLE_FORMATS[file_kind(data)], request)
    if flags.folded:
        write_folded(view.selected_tree(), flags.output, full_names=flags.full_names)
    elif flags.pprof:
        sources = subject.lister.sources if subject.lister else None
        write_pprof(view.selected_tree(), flags.output, sources, full_names=flags.full_names)
    elif flags.json:
        return json.dumps(view.facts()) + "\n"
    else:
        view.draw(screen := _screen(flags), redacted(flags.file))
        return screen.text()
    return None


def _instr_text(data: bytes, flags: argparse.Namespace) -> str:
    from profgen.merging.instr.merger import read_instr_profile  # only this kind needs it

    return show_instr(
        read_instr_profile(data, flags.file),
        all_functions=flags.all_functions,
        counts=flags.counts,
        function=flags.function,
        topn=flags.top,
        as_json=flags.json,
    )


def _recording_text(head: bytes, stream: BinaryIO, flags: argparse.Namespace) -> str:
    from profgen.trace.sinks.census import take_census

    census = take_census(redacted(flags.file), head, stream)
    if flags.json:
        return json.dumps(census, indent=2) + "\n"
    draw_census(screen := _screen(flags), redacted(flags.file), census, flags.top)
    return screen.text()


def _screen(flags: argparse.Namespace) -> Screen:
    is_terminal = flags.output == STANDARD_STREAM and sys.stdout.isatty()
    return Screen(is_terminal=is_terminal, full_names=flags.full_names)


def _parser() -> FlagParser:
    parser = FlagParser("profgen show", description=DESCRIPTION, epilog=EXAMPLES)
    add = parser.add_argument
    add("file", metavar="FILE", help="a profile or a recording")
    add("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="write there instead")
    add("--json", action="store_true", help="print JSON, for scripts")
    add("--topn", "--top", dest="top", type=whole_number, metavar="N", help="rows in each list")
    add = parser.add_argument_group("profiles").add_argument
    add("--function", metavar="NAME", help="only these functions: a name or a part of one")
    add("--all-functions", action="store_true", help="list everything, not just the hottest")
    add("--counts", action="store_true", help="add the counts inside each listed function")
    add("--sample", action="store_true", help="insist on a sample profile")
    add("--instr", action="store_true", help="insist on an instrumentation profile")
    add = parser.add_argument_group("sample profiles").add_argument
    add("--tree", action="store_true", help="add the tree of contexts and inlined calls")
    add(
        "--min-share",
        type=percentage,
        default=0.0,
        metavar="PERCENT",
        help="leave out smaller ones",
    )
    add("--base", metavar="PROFILE", help="add what changed since this profile")
    add("--folded", action="store_true", help="print folded stacks, for flame-graph tools")
    add("--full-names", action="store_true", help="keep template arguments and parameters")
    add("--pprof", action="store_true", help="write pprof's format; name the output NAME.pb.gz")
    sources = parser.add_argument_group("source lines, for --counts and --pprof")
    add = sources.add_argument
    add("--binary", metavar="FILE", help="the profiled program")
    add_debug_info_flags(sources)
    add("--source-dir", metavar="DIR", help="for --counts: where the sources are, if they moved")
    llvm_show.add_llvm_flags(parser, "flags that print llvm-profdata's layout instead")
    return parser


def _parse(parser: FlagParser, arguments: list[str]) -> argparse.Namespace:
    flags = parser.parse(arguments)
    if flags.folded and flags.pprof:
        parser.error("choose one of --folded and --pprof")
    if (flags.folded or flags.pprof) and (flags.json or flags.base or flags.counts or flags.top):
        export = "--folded" if flags.folded else "--pprof"
        parser.error(f"{export} does not go with --json, --base, --counts or --top")
    if flags.pprof and flags.output == STANDARD_STREAM and os.isatty(1):
        parser.error("--pprof writes binary data; name a file, as in -o app.pb.gz")
    if flags.binary is not None and not (flags.counts or flags.pprof):
        parser.error("--binary is of use with --counts or --pprof")
    if flags.binary is None and (any(debug_info_options(flags).values()) or flags.source_dir):
        parser.error("--debug-binary, --dwp, --debuginfod and --source-dir need --binary")
    if flags.pprof and flags.source_dir:
        parser.error("pprof reads the sources itself; give it -source_path, and drop --source-dir")
    return flags
