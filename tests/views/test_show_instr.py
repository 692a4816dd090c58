import json

import pytest

from profgen.base.errors import ProfgenError
from profgen.views.terminal.instr import show_instr
from tests.instr.cases import DAMAGED, INDEXED, RULES, good, load
from tests.support import llvm, run


def shown(path, **flags):
    return show_instr(load(path), **flags)


def test_one_function_with_its_counts():
    lines = shown(good("clang22-ir"), function="mai", counts=True).splitlines()
    assert lines[:8] == [
        "Counters:",
        "  main:",
        "    Hash: 0x0c1a5df9eec8a987",
        "    Counters: 5",
        "    Block counts: [100, 1, 0, 0, 20]",
        "    Indirect call 0: twice: 75, negate: 25",
        "Instrumentation level: IR",
        "Functions shown: 1",
    ]


@pytest.mark.parametrize("path", [good("clang22-fe"), INDEXED / "llvm22-mcdc.profdata"])
def test_has_every_line_of_llvm_profdata(path):
    theirs = run(llvm("llvm-profdata"), "show", "--all-functions", "--counts", "--topn=1", path)
    ours = shown(path, all_functions=True, counts=True, topn=1)
    assert set(map(str.strip, theirs.splitlines())) <= set(map(str.strip, ours.splitlines()))


def test_json_and_the_hottest_functions():
    facts = json.loads(shown(INDEXED / "llvm22-ir+csir.profdata", topn=1, as_json=True))
    assert (facts["total_functions"], facts["total_count"]) == (6, 507)
    assert [(each["name"], each["max_count"]) for each in facts["top"]] == [("twice", 118)]


def test_a_pseudo_count_is_not_a_count():
    text = shown(RULES / "pseudo-hot.proftext", all_functions=True)
    assert "Marked as hot" in text
    assert "Total count: 0" in text


def test_names_stay_text(tmp_path):
    (tmp_path / "p").write_bytes(b"f\x1b[2J\xff\n1\n1\n5\n")
    assert "  f\\x1b[2J\\udcff:\n" in shown(tmp_path / "p", all_functions=True)


def test_a_function_is_found_by_its_demangled_name():
    assert "  _ZNK6Square4areaEi:" in shown(good("clang22-vtable"), function="Square::area")


def test_errors():
    with pytest.raises(ProfgenError, match="matches 'absent'"):
        shown(good("clang22-ir"), function="absent")
    with pytest.raises(ProfgenError, match="offset 720"):
        shown(DAMAGED / "v10-trailing-text.profraw")
