"""`profgen overlap`: how alike two profiles are."""

from __future__ import annotations

import argparse
import dataclasses
import json
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from profgen.base.files import STANDARD_STREAM, check_output, write_output
from profgen.base.printable import printable
from profgen.cli.flags import FlagParser
from profgen.cli.merge import add_kind_flags

if TYPE_CHECKING:
    from profgen.merging.similarity import Overlap

log = logging.getLogger("profgen")

BELOW_THRESHOLD = 2  # errors have the status 1

DESCRIPTION = """\
Compares two sample profiles, or two instrumentation profiles. The similarity is 100%
if their counts are spread in the same way, and 0% if they have no count in common."""


def fraction(text: str) -> float:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.9 or 90%")
    return value


def _parser() -> FlagParser:
    parser = FlagParser("profgen overlap", description=DESCRIPTION)
    add = parser.add_argument
    add("base", metavar="BASE", help="a profile")
    add("test", metavar="TEST", help="the profile to compare it with")
    add("-o", "--output", default=STANDARD_STREAM, metavar="FILE", help="default: standard output")
    add("--json", action="store_true", help="print JSON")
    add(
        "--topn",
        type=int,
        default=10,
        metavar="N",
        help="list the N functions that differ most (10)",
    )
    add(
        "--threshold",
        type=fraction,
        default=0.0,
        metavar="SIMILARITY",
        help=f"exit with {BELOW_THRESHOLD} below this similarity, such as 0.9 or 90%%",
    )
    add_kind_flags(parser)
    return parser


def run(arguments: list[str]) -> int:
    parser = _parser()
    flags = parser.parse(arguments)
    if flags.topn < 0:
        parser.error("--topn takes 0 or more")
    check_output(flags.output, keep=(flags.base, flags.test))
    from profgen.merging.overlap import overlap

    result = overlap(flags.base, flags.test, flags.kind, flags.topn)
    if flags.json:
        text = json.dumps(dataclasses.asdict(result), indent=2)
    else:
        text = "\n".join(map(printable, _lines(result)))
    write_output(flags.output, f"{text}\n".encode())
    if result.similarity < flags.threshold:
        log.error("the similarity %g is below the threshold %g", result.similarity, flags.threshold)
        return BELOW_THRESHOLD
    return 0


def _lines(result: Overlap) -> Iterator[str]:
    yield f"Similarity: {result.similarity:.3%}"
    yield f"Sum of counts: {result.base_total} in base, {result.test_total} in test"
    yield (
        f"Functions with counts: {result.functions_in_both} in both, "
        f"{result.functions_only_in_base} only in base, "
        f"{result.functions_only_in_test} only in test"
    )
    if result.differing:
        yield ""
        yield "difference  base share  test share  similarity  function"
    for each in result.differing:
        figures = each.difference, each.base_share, each.test_share, each.similarity
        yield "".join(f"{figure:10.3%}  " for figure in figures) + each.name
