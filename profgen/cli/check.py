"""`profgen check`: how much of a sample profile applies to a build."""

from __future__ import annotations

import dataclasses
import json
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from profgen.base.files import STANDARD_STREAM, check_output, write_output
from profgen.base.printable import printable
from profgen.cli.flags import FlagParser
from profgen.cli.overlap import BELOW_THRESHOLD, fraction

if TYPE_CHECKING:
    from profgen.checking.fit import Fit

log = logging.getLogger("profgen")

DESCRIPTION = """\
Says what share of a sample profile's samples still applies to a build, and lists
the hottest functions whose samples do not, with the cause and the remedy. The
build may have been made with the profile or without it."""


def _parser() -> FlagParser:
    parser = FlagParser("profgen check", description=DESCRIPTION)
    add = parser.add_argument
    add("profile", metavar="PROFILE", help="an LLVM sample profile, in any format")
    add(
        "--binary",
        required=True,
        action="append",
        metavar="FILE",
        help="the build; repeat it for the libraries that the profile covers",
    )
    add("--debug-binary", metavar="FILE", help="its debug info, if that is in a separate file")
    add("--dwp", metavar="FILE", help="its package of split debug info")
    add("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="default: standard output")
    add("--json", action="store_true", help="print JSON")
    add("--topn", type=int, default=10, metavar="N", help="list the N hottest stale functions (10)")
    add(
        "--threshold",
        type=fraction,
        default=0.9,
        metavar="SHARE",
        help=f"exit with {BELOW_THRESHOLD} below this share, such as 0.8 or 80%% (90%%)",
    )
    return parser


def run(arguments: list[str]) -> int:
    parser = _parser()
    flags = parser.parse(arguments)
    if flags.topn < 0:
        parser.error("--topn takes 0 or more")
    inputs = flags.profile, *flags.binary, flags.debug_binary, flags.dwp
    check_output(flags.output, keep=filter(None, inputs))
    from profgen.comparing import check

    result = check(
        flags.profile, flags.binary, debug_binary=flags.debug_binary, dwp=flags.dwp, top=flags.topn
    )
    if flags.json:
        text = json.dumps(dataclasses.asdict(result), indent=2)
    else:
        text = "\n".join(map(printable, _lines(result)))
    write_output(flags.output, f"{text}\n".encode())
    if result.share < flags.threshold:
        log.error("less than %g%% of the samples apply", 100 * flags.threshold)
        return BELOW_THRESHOLD
    return 0


def _lines(result: Fit) -> Iterator[str]:
    from profgen.views.analysis.names import readable

    yield f"Applies: {result.share:.1%} ({result.applied:,} of {result.samples:,} samples)"
    if result.causes:
        causes = (f"{key} {lost / result.samples:.1%}" for key, lost in result.causes.items())
        yield f"Stale: {result.stale_count:,} function(s); by cause: {', '.join(causes)}"
    if result.stale:
        yield ""
        yield "   lost  function"
        for each in result.stale:
            yield f"{each.share:7.1%}  {readable(each.name).short}: {each.description}"
        yield ""
        remedies = {each.remedy: each.description.partition(" (")[0] for each in result.stale}
        yield from (f"{cause.capitalize()}: {remedy}." for remedy, cause in remedies.items())
