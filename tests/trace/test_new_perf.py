"""What perf 6.12 and 7.3 write. testdata/perf-7.3/make.py says where the files come from."""

import re
import struct
from dataclasses import replace

import pytest

import profgen
from profgen import ProfgenError
from tests import perf_data as data
from tests.perf_data import USUAL, Event, perf_data, record, words
from tests.samples import (
    DEMO,
    expected,
    generate_from,
    maps_and_samples,
    profile_of,
    records,
    script,
    text_of,
)
from tests.support import TESTDATA

FOLDER = TESTDATA / "perf-7.3"
USER_DEFERRED = 2**64 - 640


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt.xz")), ids=lambda path: path.name)
def test_its_text_gives_the_profile_of_its_data(path, caplog):
    from_data = profgen.generate(DEMO, FOLDER / f"{path.name.partition('.')[0]}.data.xz")
    from_text = profgen.generate(DEMO, path)
    assert text_of(from_text) == text_of(from_data)
    for count in ("samples", "used"):
        assert from_text.run_summary[count] == from_data.run_summary[count] > 20
    assert not [each.message for each in caplog.records if each.levelname == "WARNING"]


@pytest.mark.parametrize(("name", "trace"), [("flat", "perf"), ("stacks", "perf-stacks")])
def test_the_kept_data_has_the_samples_of_the_demo(tmp_path, name, trace):
    maps, samples = maps_and_samples(f"demo/{trace}")
    wanted = profile_of(tmp_path, script(maps + samples[::20]))
    assert text_of(profgen.generate(DEMO, FOLDER / f"{name}.data.xz")) == wanted


@pytest.mark.parametrize("file", [" (/opt/demo/app)", " (/a b/c (deleted)+0x1139)", "(/a+0x1)"])
def test_a_file_after_each_address(tmp_path, file):
    text = re.sub(r"(0x\w+)(?=/)", rf"\1{file}", script(records()))
    assert profile_of(tmp_path, text) == expected("demo/lines")


MISSPELLINGS = {
    "symbols": r"f+0x1/g+0x2/P/-/-/0",
    "no 0x": r"\1/\2/P/-/-/0",
    "no 0x and no flags": r"\1/\2",
    "arrows": r"0x\1->0x\2",
    "spaced arrows": r"\1 -> \2",
    "brackets": r"0x\1 [app]/0x\2 [app]/P/-/-/0",
    "commas": r"0x\1,0x\2",
}


@pytest.mark.parametrize("trace", ["demo/perf", "demo/perf-stacks"])
@pytest.mark.parametrize("form", MISSPELLINGS.values(), ids=MISSPELLINGS)
def test_branches_in_an_unknown_form_are_no_timer_samples(tmp_path, trace, form):
    text = re.sub(r"0x(\w+)/0x(\w+)/P/-/-/0", form, script(records(trace)[:300]))
    with pytest.raises(ProfgenError, match=r"recording:\d+: the branches are not in the form"):
        generate_from(tmp_path, text)


@pytest.mark.parametrize(
    "lines",
    [
        "{0} inner (inlined)\n{0} outer (/opt/demo/app)\n",
        "{0} inner (inlined)\n{0} outer (inlined)\n",
        "{0} inner\n  a.c:1 (inlined)\n{0} outer (/opt/demo/app)\n  a.c:2\n",
    ],
    ids=["usual", "renamed symbol", "srcline"],
)
def test_inlined_frames_count_once(tmp_path, lines):
    """Direct recursion is left out: it looks the same as inlining in the second form."""
    maps, samples = maps_and_samples("demo/perf-stacks")
    text = script(maps + [s for s in samples if len(set(s.frames)) == len(s.frames)])
    inlined = re.sub(r"(\t *\w+)\n", lambda found: lines.format(found[1]), text)
    raw = {"compress_recursion": 0, "csspgo_preinliner": False}
    assert profile_of(tmp_path, inlined, **raw) == profile_of(tmp_path, text, **raw)


def deferring():
    """The mappings, and for each sample its two records."""
    maps, samples = maps_and_samples("demo/perf-stacks")
    pairs = []
    for cookie, sample in enumerate(samples, 1):
        stack = words(cookie, len(sample.frames) + 1, data.USER_CONTEXT, *sample.frames)
        trailer = struct.pack("<iiQ", sample.pid, sample.pid, 0)
        pairs.append((replace(sample, frames=(USER_DEFERRED, cookie)), record(22, stack + trailer)))
    return maps, pairs


@pytest.mark.parametrize("order", ["after", "at the end", "a round before"])
def test_deferred_stacks_are_joined_to_their_samples(tmp_path, caplog, order):
    maps, pairs = deferring()
    samples, stacks = zip(*pairs, strict=True)
    body = {
        "after": [each for pair in pairs for each in pair],
        "at the end": [*samples, *stacks],
        "a round before": [*stacks, record(68, b""), *samples],
    }[order]
    event = Event(fields=USUAL | data.CALLCHAIN, flags=1 << 18 | 1 << 38)
    assert profile_of(tmp_path, perf_data([*maps, *body], [event])) == expected("demo/nested")
    assert "--call-graph" not in caplog.text


def test_a_sample_whose_stack_never_comes_is_still_counted(tmp_path):
    maps, pairs = deferring()
    event = Event(fields=USUAL | data.CALLCHAIN, flags=1 << 18 | 1 << 38)
    content = perf_data([*maps, *(sample for sample, _ in pairs)], [event])
    stackless = [replace(sample, frames=()) for sample, _ in pairs]
    assert profile_of(tmp_path, content) == profile_of(tmp_path, script(maps + stackless))


def test_text_with_stacks_apart_from_their_samples_is_refused(tmp_path):
    text = "app 7 1.000001: DEFERRED CALLCHAIN [cookie: 300000001]\n\t    400000\n\n"
    with pytest.raises(ProfgenError, match=r"recording:1: .*--no-merge-callchains"):
        generate_from(tmp_path, text)
