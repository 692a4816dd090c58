"""`profgen show`: what is in a profile or a recording."""

from __future__ import annotations

import argparse
import json
import os
import sys
from typing import TYPE_CHECKING, Any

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
from profgen.cli.flags import FlagParser, percentage, whole_number

if TYPE_CHECKING:
    from profgen.views.terminal.screen import Screen

SAMPLE, INSTR, RECORDING = "a sample profile", "an instrumentation profile", "a recording"

# The flags that some kinds of file have no use for.
KINDS_OF_FLAG = {
    "sample": {SAMPLE},
    "instr": {INSTR},
    **{flag: {SAMPLE, INSTR} for flag in ("function", "all_functions", "counts")},
    **{flag: {SAMPLE} for flag in ("tree", "min_share", "base", "folded", "full_names")},
    **{flag: {SAMPLE} for flag in ("pprof", "binary")},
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
    flags = _parse(arguments)
    inputs = flags.file, flags.base, flags.binary, flags.debug_binary
    check_output(flags.output, keep=filter(None, inputs))
    with open_input(flags.file) as stream:
        head = stream.read(HEAD_SIZE)
        kind = _kind(head, flags.file)
        for flag, kinds in KINDS_OF_FLAG.items():
            if getattr(flags, flag) and kind not in kinds:
                spelled = "--" + flag.replace("_", "-")
                raise ProfgenError(
                    f"{flags.file}: {spelled} does not apply to {kind}; leave it out"
                )
        if kind == RECORDING:
            from profgen.trace.census import take_census

            census = take_census(redacted(flags.file), head, stream)
        else:
            data = head + stream.read()
    if kind == RECORDING:
        _show_recording(census, flags)
    elif kind == SAMPLE:
        _show_sample(data, flags)
    else:
        _show_instr(data, flags)
    return 0


def _kind(head: bytes, path: str) -> str:
    kind = file_kind(head)
    if kind in SAMPLE_FORMATS:
        return SAMPLE
    if kind in RECORDING_KINDS:
        return RECORDING
    if kind in INSTR_KINDS:
        return INSTR
    from profgen.readers.sample.reader import read_sample_profile

    read_sample_profile(head, path)  # it names a faulty line, and files that are given by mistake
    raise ProfgenError(f"{path}: neither a profile nor a recording; check the path")


def _show_sample(data: bytes, flags: argparse.Namespace) -> None:
    from profgen.readers.sample.reader import read_sample_profile
    from profgen.views.analysis.counted import CountedTree
    from profgen.views.analysis.folded import write_folded
    from profgen.views.terminal.sample import Request, SampleView

    tree = CountedTree.of(read_sample_profile(data, flags.file), flags.file)
    base = sources = lister = None
    if flags.base is not None:
        base = CountedTree.of(read_sample_profile(read_input(flags.base), flags.base), flags.base)
    if flags.binary is not None:
        from profgen.views.analysis.listings import Lister
        from profgen.views.analysis.sources import Sources

        sources = Sources(tree.profile, flags.binary, flags.debug_binary)
        lister = Lister(sources, flags.source_dir)
        tree, base = sources.with_real_names(tree), base and sources.with_real_names(base)
    request = Request(
        function=flags.function,
        tree=flags.tree,
        counts=flags.counts,
        min_share=flags.min_share,
        top=0 if flags.all_functions else flags.top,
        base=base,
        lister=lister,
    )
    view = SampleView(tree, SAMPLE_FORMATS[file_kind(data)], request)
    if flags.folded:
        write_folded(view.selected_tree(), flags.output, full_names=flags.full_names)
    elif flags.pprof:
        from profgen.views.analysis.pprof import write_pprof

        write_pprof(view.selected_tree(), flags.output, sources, full_names=flags.full_names)
    elif flags.json:
        _write(flags, json.dumps(view.facts()) + "\n")
    else:
        screen = _screen(flags)
        view.draw(screen, redacted(flags.file))
        _write(flags, screen.text())


def _show_instr(data: bytes, flags: argparse.Namespace) -> None:
    from profgen.merging.instr.merger import read_instr_profile
    from profgen.views.terminal.instr import show_instr

    text = show_instr(
        read_instr_profile(data, flags.file),
        all_functions=flags.all_functions,
        counts=flags.counts,
        function=flags.function,
        topn=flags.top,
        as_json=flags.json,
    )
    _write(flags, text)


def _show_recording(census: dict[str, Any], flags: argparse.Namespace) -> None:
    from profgen.views.terminal.recording import draw_census

    if flags.json:
        _write(flags, json.dumps(census, indent=2) + "\n")
    else:
        screen = _screen(flags)
        draw_census(screen, redacted(flags.file), census, flags.top)
        _write(flags, screen.text())


def _screen(flags: argparse.Namespace) -> Screen:
    from profgen.views.terminal.screen import Screen

    is_terminal = flags.output == STANDARD_STREAM and sys.stdout.isatty()
    return Screen(is_terminal=is_terminal, full_names=flags.full_names)


def _write(flags: argparse.Namespace, text: str) -> None:
    write_output(flags.output, text.encode())


def _parse(arguments: list[str]) -> argparse.Namespace:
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
    add = parser.add_argument_group("source lines, for --counts and --pprof").add_argument
    add("--binary", metavar="FILE", help="the profiled program")
    add("--debug-binary", metavar="FILE", help="its debug info, if that is in a separate file")
    add("--source-dir", metavar="DIR", help="for --counts: where the sources are, if they moved")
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
    if flags.binary is None and (flags.debug_binary or flags.source_dir):
        parser.error("--debug-binary and --source-dir need --binary")
    if flags.pprof and flags.source_dir:
        parser.error("pprof reads the sources itself; give it -source_path, and drop --source-dir")
    return flags
