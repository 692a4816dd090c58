"""Programs that copy their code to anonymous memory, usually to have it on huge pages."""

import random
import re
from dataclasses import replace

import pytest

from profgen import ProfgenError
from tests.perf_data import perf_data
from tests.samples import (
    CHAIN,
    PID,
    Exec,
    Fork,
    Sample,
    expected,
    generate_from,
    maps_and_samples,
    moved,
    profile_of,
    script,
    text_of,
)

MAPS, SAMPLES = maps_and_samples()
OWN, LIBRARIES = MAPS[0], MAPS[1:]
COPY = replace(OWN, path="//anon", offset=0)
HUGE = 2 << 20
IMAGE_START = OWN.start - OWN.start % HUGE

FORMS = {"bare": script, "pids": lambda records: script(records, pids=True), "data": perf_data}
any_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@any_form
@pytest.mark.parametrize("folder", ["/srv/hugepage-bench", "/hugetlb", "/home/huge_pages"])
def test_a_folder_is_not_anonymous_for_its_name(tmp_path, form, folder):
    own = replace(OWN, path=f"{folder}/app")
    assert profile_of(tmp_path, form([own, *SAMPLES])) == expected("demo/lines")
    replaced = [own, *SAMPLES, replace(OWN, path=f"{folder}/other"), *SAMPLES]
    assert profile_of(tmp_path, form([Exec(PID), *replaced])) == expected("demo/lines")


@any_form
@pytest.mark.parametrize("path", ["/anon_hugepage (deleted)", "/mnt/huge/libhugetlbfs.tmp.aB3dEf"])
def test_a_move_that_perf_saw(tmp_path, caplog, form, path):
    copy = replace(COPY, start=IMAGE_START, size=HUGE, path=path)
    content = form([Exec(PID), *MAPS, *SAMPLES[:600], copy, *SAMPLES[600:]])
    assert profile_of(tmp_path, content) == expected("demo/lines")
    assert not caplog.text


@any_form
@pytest.mark.parametrize(
    "copy",
    [
        COPY,
        replace(COPY, start=IMAGE_START, size=OWN.start + OWN.size - IMAGE_START),
        replace(COPY, start=IMAGE_START, size=HUGE, path="/anon_hugepage (deleted)"),
    ],
    ids=["segment", "image", "huge pages"],
)
def test_a_move_before_perf_attached(tmp_path, caplog, form, copy):
    in_child = [replace(sample, pid=77) for sample in SAMPLES[600:]]
    content = form([Exec(PID), copy, *LIBRARIES, *SAMPLES[:600], Fork(77, PID), *in_child])
    assert profile_of(tmp_path, content) == expected("demo/lines")
    assert "taken to have been moved" in caplog.text


def test_call_stacks_and_timer_samples_in_a_copy(tmp_path):
    stacks = maps_and_samples("demo/perf-stacks")[1]
    assert profile_of(tmp_path, script([COPY, *LIBRARIES, *stacks])) == expected("demo/nested")
    hits = [Sample((), address=sample.ip) for sample in SAMPLES]
    wanted = profile_of(tmp_path, script(MAPS + hits))
    assert profile_of(tmp_path, script([COPY, *LIBRARIES, *hits])) == wanted


def test_a_copy_at_a_fixed_address(tmp_path):
    text = CHAIN.with_suffix(".lbr.perfscript").read_text()
    pid = int(re.search(r"MMAP2 (\d+)", text)[1])
    text = Exec(pid).text() + re.sub(r"\S*intact.bin", "//anon", text)
    text = "".join(f"{pid:5} {line}\n" for line in text.splitlines())
    assert profile_of(tmp_path, text, CHAIN) == CHAIN.with_suffix(".lbr.llvm22.txt").read_text()


@any_form
@pytest.mark.parametrize("has_branches", [True, False])
def test_a_jit_compiler_is_not_taken_for_a_copy(tmp_path, form, has_branches):
    addresses = iter(random.Random(1).choices(range(OWN.start, OWN.start + OWN.size), k=4000))
    branches = list(zip(addresses, addresses, strict=True))
    jitted = [Sample((branch,) * 4 * has_branches, address=branch[1]) for branch in branches]
    other = [Exec(77), *(moved(each, 1 << 32, 77) for each in (COPY, *LIBRARIES))]
    other += [replace(moved(each, 1 << 32, 77), address=each.ip + (1 << 32)) for each in jitted]
    profile = generate_from(tmp_path, form([*MAPS, *SAMPLES, *other]))
    assert text_of(profile) == expected("demo/lines")
    assert profile.run_summary["dropped"]["outside the binary"] >= len(jitted)
    with pytest.raises(ProfgenError, match="no mapping of"):
        generate_from(tmp_path, form(other))
