"""The listing shows the code map, the inline stacks and the probes, so it checks all three."""

import pytest

from symbolizer.binary import Binary
from symbolizer.listing import disassembly
from tests.support import llvm, run
from tests.symbolizer.fixtures import FIXTURES, VARIANTS, fixture
from tests.symbolizer.listings import reduced


def listing(binary, **options):
    defaults = {"functions": (), "source_locations": True, "probes": False}
    return list(disassembly(binary, **{**defaults, "canonical_names": False, **options}))


@pytest.mark.parametrize("variant", VARIANTS)
def test_fixture_is_listed_as_by_the_peer(variant):
    binary = fixture(variant)
    expected = (FIXTURES / variant / "expected.txt").read_text().splitlines()
    assert list(reduced(listing(binary, probes="probes" in variant))) == expected
    assert binary.warnings() == []


def test_corpus_is_listed_as_by_the_peer(corpus):
    for name, case in corpus.items():
        if "stripped" in name:
            continue  # the peer finds no code without a symbol table
        flags = [*case["flags"], "--show-disassembly-only", "--show-source-locations"]
        flags += ["--show-pseudo-probe"] * ("probe" in name)
        expected = run(llvm("llvm-profgen"), "--binary", case["binary"], "-o", "/dev/null", *flags)
        found = listing(Binary(case["binary"]), probes="probe" in name)
        assert list(reduced(found)) == list(reduced(expected.splitlines())), name


def test_chosen_functions_in_att_syntax():
    lines = listing(fixture("clang"), functions=["_Z8complaini"], source_locations=False)
    shown = [line.partition(":")[2] or line for line in lines if line.startswith(("<", " "))]
    assert shown[:2] == ["<_Z8complaini>:", "\tnegl\t%edi"]
    assert [line for line in shown if line.startswith("<")] == ["<_Z8complaini>:"]


def test_locations_start_in_one_column():
    lines = [line for line in listing(fixture("clang")) if line.endswith(" _Z8complaini:0")]
    assert {line.index("_Z8complaini") for line in lines} == {len("  201000:") + 40}
