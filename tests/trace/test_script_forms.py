"""Every spelling of `perf script` text gives the profile of the clean one."""

import gzip
import lzma
import os
import re
import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import profgen
from tests.perf_data import CALLCHAIN, CPU, USUAL, Event, perf_data, zstd
from tests.samples import (
    DEMO,
    PID,
    Exec,
    Sample,
    expected,
    generate_from,
    maps_and_samples,
    moved,
    profile_of,
    records,
    script,
    text_of,
)
from tests.support import profgen as command
from tests.support import run, tool

KINDS = pytest.mark.parametrize(
    ("trace", "result"), [("demo/perf", "demo/lines"), ("demo/perf-stacks", "demo/nested")]
)
MESSAGES = "Warning:\nProcessed 9 events and lost 2 chunks!\nCheck IO/CPU overload!\n"

RESPELLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "trimmed": lambda text: re.sub(r" +\n", "\n", text),
    "no final newline": lambda text: text.rstrip("\n"),
    "tabs as spaces": lambda text: text.replace("\t", "    "),
    "long flags": lambda text: text.replace("/P/-/-/0 ", "/PN/-/-/3/COND/- "),
    "no flags": lambda text: text.replace("/P/-/-/0 ", ""),
    "upper case": lambda text: re.sub(r"(?<=0x)\w+(?=/)", lambda m: m[0].upper(), text),
    "further columns": lambda text: text.replace("0 \n", "0  ABI:2  AX:0x0 insn: 90\n"),
    "messages": lambda text: MESSAGES + re.sub(r"(?<=0 \n)", MESSAGES, text, count=40),
    "message in a stack": lambda text: re.sub(r"(\n\t.*\n)", rf"\1{MESSAGES}", text),
    "header": lambda text: "# ========\n# cmdline : perf record -b 0x1/0x2\n#\n" + text,
    "zero tail": lambda text: text + "\0" * 9_000_000,
    "gzip": lambda text: gzip.compress(text.encode(), 1),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "zstd": lambda text: zstd.compress(text.encode()),
}


@KINDS
@pytest.mark.parametrize("respelling", RESPELLINGS)
def test_respelled_text(tmp_path, trace, result, respelling):
    text = RESPELLINGS[respelling](script(records(trace)))
    assert profile_of(tmp_path, text) == expected(result)


@KINDS
@pytest.mark.parametrize(
    "fields",
    [
        "ip,brstack",
        "pid,ip,brstack",
        "tid,period,ip,brstack",
        "comm,ip,sym,brstack",
        "event,ip,dso,brstack",
        "comm,pid,tid,cpu,time,period,event,ip,sym,symoff,dso,brstack",
        "+brstack",
    ],
)
def test_text_from_the_installed_perf(tmp_path, trace, result, fields):
    event = Event(fields=USUAL | CPU | (CALLCHAIN if "stacks" in trace else 0))
    (tmp_path / "perf.data").write_bytes(perf_data([Exec(PID), *records(trace)], [event]))
    flags = ["--show-mmap-events", "-F", fields]
    if "time" in fields:
        flags += ["--header", "--show-task-events", "--ns"]
    text = run(tool("perf"), "script", *flags, "-i", tmp_path / "perf.data")
    profile = generate_from(tmp_path, text)
    assert text_of(profile) == expected(result)
    assert profile.run_summary["samples"] == len(maps_and_samples(trace)[1])


@pytest.mark.parametrize("name", ["dd", "a b", "12", "cc1 0x1", "x:", "kworker/0:1", "[3]"])
def test_a_command_name_is_not_taken_for_a_column(tmp_path, name):
    text = "".join(f"{name:>16} {PID:5} [001] 5.000001: {r.text()}" for r in records())
    assert profile_of(tmp_path, text) == expected("demo/lines")


@pytest.mark.parametrize("prefix", ["        worker 1  4242 ", "         1 "])
def test_a_number_in_a_name_or_a_period_is_not_the_pid(tmp_path, prefix):
    other = replace(records()[0], path="/sbin/init", start=0x10000, pid=1)
    text = script([Exec(1), other]) + "".join(prefix + r.text() for r in records())
    assert profile_of(tmp_path, text) == expected("demo/lines")


@pytest.mark.parametrize("header", ["cc1 ", "               0", "app  4242 1.000001:     7f00"])
def test_a_header_that_looks_like_an_address_is_no_frame(tmp_path, header):
    maps, samples = maps_and_samples("demo/perf-stacks")
    profile = generate_from(tmp_path, script(maps) + "".join(header + s.text() for s in samples))
    assert text_of(profile) == expected("demo/nested")
    assert profile.run_summary["samples"] == len(samples)


def test_paths_in_branches_may_hold_anything(tmp_path):
    text = re.sub(r"(0x\w+)(?=/)", r"\1(/my (old)/a b (deleted))", script(records()))
    assert profile_of(tmp_path, text) == expected("demo/lines")


@KINDS
def test_first_sample_without_branches(tmp_path, trace, result):
    maps, samples = maps_and_samples(trace)
    bare = replace(samples[500], branches=(), address=samples[500].ip)
    profile = generate_from(tmp_path, script([*maps, bare, *samples]))
    assert text_of(profile) == expected(result)
    assert profile.run_summary["samples"] == len(samples) + 1


def as_offsets(files):
    maps, samples = maps_and_samples("demo/perf-stacks")

    def frame(found):
        address = int(found[1], 16)
        owner = next(each for each in maps if each.holds(address))
        return f"\t{address - owner.start + owner.offset:16x}" + files * f" f ({owner.path})"

    return re.sub(r"\t *(\w+)", frame, script(maps + samples))


@pytest.mark.parametrize("files", [False, True])
def test_frames_as_file_offsets(tmp_path, caplog, files):
    assert profile_of(tmp_path, as_offsets(files)) == expected("demo/nested")
    assert ("add `dso`" in caplog.text) is not files


@KINDS
def test_a_count_line_repeats_its_sample(tmp_path, trace, result):
    maps, samples = maps_and_samples(trace)
    counted = script(maps) + "".join("3\n" + s.text().lstrip("\n") for s in samples)
    assert profile_of(tmp_path, counted) == profile_of(tmp_path, script(maps + samples * 3))


@pytest.mark.parametrize("content", [script(records()).encode(), perf_data(records())], ids="ab")
@pytest.mark.parametrize("flag", ["--perfscript", "--perfdata"])
def test_standard_input(content, flag):
    done = command(
        "--binary", DEMO, flag, "-", "--format=text", "-o", "-", input=content, text=False
    )
    assert done.stdout.decode() == expected("demo/lines")


def test_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[gzip.compress(perf_data(records()))])
    writer.start()
    assert text_of(profgen.generate(DEMO, pipe)) == expected("demo/lines")
    writer.join()


@given(st.data())
def test_any_addresses_are_read_exactly(tmp_path_factory, data):
    """The binary is put where digits of every kind and number occur."""
    maps, samples = maps_and_samples()
    own = maps[0]
    shift = data.draw(st.integers(1, 2**52 - 16)) * 4096 - own.start
    inside = [s for s in samples if all(own.holds(a) for pair in s.branches for a in pair)][:5]
    shifted = [Sample(tuple((a + shift, b + shift) for a, b in s.branches)) for s in inside]
    folder = tmp_path_factory.mktemp("addresses")
    text = script([replace(own, start=own.start + shift), *shifted])
    assert profile_of(folder, text) == profile_of(folder, script([own, *inside]))


@settings(max_examples=15)
@given(st.integers(1, 2**52 - 16))
def test_padded_frames_are_read_as_bare_ones_are(tmp_path_factory, page):
    maps, samples = maps_and_samples("demo/perf-stacks")
    own = maps[0]
    inside = [each for each in samples if own.holds(each.ip)][:9]
    shift = page * 4096 - own.start
    kept = [replace(s, frames=tuple(filter(own.holds, s.frames))) for s in inside]
    kept = [replace(s, branches=[b for b in s.branches if all(map(own.holds, b))]) for s in kept]
    text = script([moved(each, shift, PID) for each in [own, *kept]])
    bare = re.sub(r"(?m)^\t *(.*)", r"\t\1 ", text)
    folder = tmp_path_factory.mktemp("frames")
    flat = {"csspgo_preinliner": False, "gen_cs_nested_profile": False}
    assert " @ " in (profile := profile_of(folder, text, **flat))
    assert profile == profile_of(folder, bare, **flat)
