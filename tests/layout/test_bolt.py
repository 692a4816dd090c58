"""--format=bolt, against what perf2bolt makes of the recording itself."""

from collections import Counter

import pytest

from tests.layout.builds import PROGRAMS, compile_objects, laid_out, link, record
from tests.support import llvm, run


def bolt_counts(folder, binary, *source):
    """perf2bolt's count for each pair of places, without its mispredictions."""
    run(llvm("perf2bolt"), binary, *source, "-o", folder / "fdata")
    counts = Counter()
    for *places, _, count in map(str.split, (folder / "fdata").read_text().splitlines()):
        counts[tuple(places)] += int(count)
    assert counts
    return counts


def counts_from_layout(folder, binary, **inputs):
    laid_out(folder, binary, "bolt", **inputs)
    return bolt_counts(folder, binary, "--pa", "-p", folder / "layout")


@pytest.mark.parametrize(
    "name", ["c-nopie", "c-shared", "c-gcc", "c-aarch64", "c-probe-hybrid", "cxx-pie", "cxx-bfd"]
)
def test_the_counts_are_those_of_the_recording(corpus, tmp_path, name):
    case = corpus[name]
    expected = bolt_counts(tmp_path, case["binary"], "-p", case["perfdata"])
    for kind in ("perfdata", "perfscript"):
        assert counts_from_layout(tmp_path, case["binary"], **{kind: case[kind]}) == expected


def test_a_position_independent_program_that_is_not_linked_at_zero(tmp_path):
    objects = compile_objects(tmp_path, sorted(PROGRAMS.glob("*.c")))
    app = record(link(tmp_path / "app", objects, "-pie", "-Wl,--image-base=0x300000"))
    expected = bolt_counts(tmp_path, app.binary, "-p", app.perfdata)
    assert counts_from_layout(tmp_path, app.binary, perfdata=app.perfdata) == expected


def test_a_fleet_adds_up(calculator, tmp_path):
    once = bolt_counts(tmp_path, calculator.binary, "-p", calculator.perfdata)
    fleet = [calculator.perfdata, (calculator.perfdata, 2)]
    found = counts_from_layout(tmp_path, calculator.binary, perfdata=fleet, jobs=2)
    assert found == {places: 3 * count for places, count in once.items()}


def test_bolt_rebuilds_the_program_from_saved_counters(calculator, tmp_path):
    laid_out(tmp_path, calculator.binary, "bolt", unsymbolized_profile=calculator.exact)
    flags = ["--pa", "-p", tmp_path / "layout", "-reorder-blocks=ext-tsp"]
    run(llvm("llvm-bolt"), calculator.binary, *flags, "-o", tmp_path / "bolted")
    bolted = record(tmp_path / "bolted", "100")
    assert bolted.output == calculator.output
    assert bolted.taken_branches < 0.95 * calculator.taken_branches
