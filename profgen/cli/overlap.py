"""`profgen overlap`: how alike two profiles are."""

from __future__ import annotations

import logging
from collections.abc import Iterator

from profgen.base.files import check_output
from profgen.cli.flags import FlagParser, add_kind_flags
from profgen.cli.profdata import overlap as llvm_overlap
from profgen.cli.scores import BELOW_THRESHOLD, add_score_flags, write_result
from profgen.similarity.measure import Overlap
from profgen.similarity.overlap import overlap

log = logging.getLogger("profgen")

DESCRIPTION = """\
Compares two sample profiles, or two instrumentation profiles. The similarity is 100%
if their counts are spread in the same way, and 0% if they have no count in common."""


def _parser() -> FlagParser:
    parser = FlagParser("profgen overlap", description=DESCRIPTION)
    llvm_overlap.add_pair(parser)
    add_score_flags(parser, "similarity", 0.0, "functions that differ most")
    add_kind_flags(parser)
    llvm_overlap.add_llvm_flags(parser, "flags that print llvm-profdata's measures instead")
    return parser


def run(arguments: list[str]) -> int:
    parser = _parser()
    flags = parser.parse(arguments)
    check_output(flags.output, keep=(flags.base, flags.test))
    if llvm_flags := parser.given(flags, llvm_overlap.LLVM_FLAGS):
        if flags.json or flags.threshold or flags.topn != parser.get_default("topn"):
            parser.error(f"{next(iter(llvm_flags))} does not go with --json, --threshold or --topn")
        return llvm_overlap.run_parsed(parser, flags)
    result = overlap(flags.base, flags.test, flags.kind, flags.topn)
    write_result(flags, result, _lines(result))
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
