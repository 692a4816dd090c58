"""perf.data in every layout gives the profile of the same recording as text."""

import json
import re
import struct
from collections import Counter
from dataclasses import replace
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profgen import ProfgenError
from symbolizer.binary import Binary
from tests import perf_data as data
from tests.perf_data import USUAL, Event, encode_records, perf_data, record, words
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
from tests.support import profgen, run, tool

BUILD_ID = Binary(str(DEMO)).image.build_id
OPTIONAL = [data.IP, data.TID, data.TIME, data.ADDR, data.READ, data.ID, data.CPU, data.PERIOD]
OPTIONAL += [data.STREAM_ID, data.RAW, data.WEIGHT, data.IDENTIFIER]


@settings(max_examples=25)
@given(
    fields=st.sets(st.sampled_from(OPTIONAL)),
    read_format=st.integers(0, 31),
    index=st.sampled_from([0, data.HW_INDEX]),
    flags=st.sampled_from([0, 1 << 18]),
    size=st.sampled_from([80, 96, 112, 136, 200]),
    form=st.fixed_dictionaries(
        {"pipe": st.booleans(), "old_mmap": st.booleans(), "compress": st.sampled_from([0, 81, 83])}
    ),
)
def test_any_layout(tmp_path_factory, fields, read_format, index, flags, size, form):
    event = Event("e", sum(fields) | data.BRANCH_STACK, read_format, 8 | index, flags, size)
    content = perf_data(records(), [event], **form)
    assert profile_of(tmp_path_factory.mktemp("layout"), content) == expected("demo/lines")


def test_call_stacks(tmp_path):
    content = perf_data(records("demo/perf-stacks"), [Event(fields=USUAL | data.CALLCHAIN)])
    assert profile_of(tmp_path, content) == expected("demo/nested")


def test_stacks_that_need_dwarf_unwinding_are_left_out(tmp_path, caplog):
    event = Event(fields=USUAL | data.CALLCHAIN, flags=1 << 18 | 1 << 22)
    kernel_only = [replace(s, frames=(2**64 - 2**30,)) for s in maps_and_samples()[1]]
    content = perf_data(maps_and_samples()[0] + kernel_only, [event])
    assert profile_of(tmp_path, content) == expected("demo/lines")
    assert "--call-graph fp" in caplog.text


def test_records_out_of_order(tmp_path):
    """The library moves halfway, and the processor that saw it writes its records last."""
    maps, samples = maps_and_samples()
    own, shift = maps[0], 0x1000000
    later = [
        replace(s, branches=tuple(tuple(a + shift * own.holds(a) for a in b) for b in s.branches))
        for s in samples[600:]
    ]
    moves = [replace(own, path="/lib/other.so"), replace(own, start=own.start + shift)]
    stamped = encode_records([*maps, *samples[:600], *moves, *later, *samples[:50]], [Event()])
    shuffled = [*stamped[::2][::-1], record(68, b""), *stamped[1::2]]
    assert profile_of(tmp_path, perf_data(shuffled)) == expected("demo/lines")


def test_unknown_records_and_their_payloads_are_skipped(tmp_path):
    tracing = record(66, struct.pack("<II", 300_000, 0)) + b"\x09" * 300_000
    extra = [record(999, b"12345678"), record(2, words(1, 2)), tracing, record(68, b"")]
    content = perf_data([*extra, *records(), *extra], pipe=True)
    assert profile_of(tmp_path, content) == expected("demo/lines")


@pytest.mark.parametrize("marker", [data.ID, data.IDENTIFIER])
@pytest.mark.parametrize("pipe", [False, True])
def test_several_events(tmp_path, marker, pipe):
    maps, samples = maps_and_samples()
    timer = Event("cpu-clock", USUAL - data.BRANCH_STACK | marker)
    events = [timer, Event("cycles:u", USUAL | marker), Event("branches:u", USUAL | marker)]
    mixed = chain.from_iterable((s, replace(s, event=1 + n % 2)) for n, s in enumerate(samples))
    content = perf_data([*maps, *mixed], events, pipe=pipe)

    assert profile_of(tmp_path, content) == profile_of(tmp_path, script(maps + samples[1::2]))
    profile = generate_from(tmp_path, content, event="cycles,branches")
    assert text_of(profile) == expected("demo/lines")
    assert list(profile.run_summary["events"]) == ["branches:u", "cycles:u"]
    chosen = generate_from(tmp_path, content, event="cycles")
    assert text_of(chosen) == profile_of(tmp_path, script(maps + samples[::2]))
    assert chosen.run_summary["dropped"]["other event"] == len(samples) + len(samples[1::2])
    with pytest.raises(ProfgenError, match="it has branches:u, cpu-clock, cycles:u"):
        generate_from(tmp_path, content, event="faults")


@pytest.mark.parametrize("place", ["header", "pipe", "mapping"])
def test_build_id_decides(tmp_path, place):
    (own, *others), samples = maps_and_samples()

    def recording(path, build_id):
        mapping = replace(own, path=path, build_id=build_id * (place == "mapping"))
        listed = {} if place == "mapping" else {path: build_id}
        return perf_data([mapping, *others, *samples], pipe=place == "pipe", build_ids=listed)

    assert profile_of(tmp_path, recording("/srv/renamed", BUILD_ID)) == expected("demo/lines")
    rebuilt = recording(own.path, "ab" * 20)
    with pytest.raises(ProfgenError, match=f"build ID is {BUILD_ID}, not abab.*--allow-mismatch"):
        generate_from(tmp_path, rebuilt)
    assert profile_of(tmp_path, rebuilt, allow_mismatch=True) == expected("demo/lines")


@pytest.mark.parametrize(("kind", "name"), [(1, "Intel PT"), (3, "Arm ETM")])
def test_undecoded_hardware_trace(tmp_path, kind, name):
    trace = [record(70, words(kind)), record(71, words(16, 0, 0, 0, 0)) + bytes(16)]
    content = perf_data(maps_and_samples()[0] + trace, [Event(fields=data.IP | data.TID)])
    with pytest.raises(ProfgenError, match=f"{name}.*perf inject --itrace"):
        generate_from(tmp_path, content)


def test_a_recording_of_calls_only_is_refused(tmp_path):
    with pytest.raises(ProfgenError, match="only some kinds of branch"):
        generate_from(tmp_path, perf_data(records(), [Event(branch_filter=1 << 4)]))


@pytest.mark.parametrize("size", [10, 60, 150, 100_000, -20])
def test_a_cut_file_is_refused(tmp_path, size):
    with pytest.raises(ProfgenError, match=r"recording: damaged perf.data: cut short"):
        generate_from(tmp_path, perf_data(records())[:size])


def test_joined_files_are_refused(tmp_path):
    with pytest.raises(ProfgenError, match="several files were joined"):
        generate_from(tmp_path, perf_data(records()) * 2)


def test_lost_records_and_samples_of_no_event(tmp_path, caplog):
    events = [Event(name, USUAL | data.IDENTIFIER) for name in "ab"]
    orphan = data.sample_record(replace(records()[-1], event=7), events[0], 1)
    profile = generate_from(
        tmp_path, perf_data([*records(), orphan, record(2, words(1, 50))], events)
    )
    assert text_of(profile) == expected("demo/lines")
    assert profile.run_summary["dropped"]["cut or damaged"] == 1
    assert "perf lost 50 record(s)" in caplog.text


def test_the_file_of_a_killed_perf_is_used_with_a_warning(tmp_path, caplog):
    content = bytearray(perf_data([*records(), records()[-1]]))
    start, size = struct.unpack_from("<QQ", content, 40)
    content[48:56] = bytes(8)
    assert profile_of(tmp_path, bytes(content[: start + size - 9])) == expected("demo/lines")
    assert "cut short" in caplog.text


BUSY = """
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
volatile unsigned sink;
__attribute__((noinline)) void step(int i) { if (i & 1) sink += i; else sink ^= i; }
void *spin(void *unused) { for (int i = 0; i < 20000000; i++) step(i); return unused; }
int main(void) {
  pthread_t thread;
  int child = fork();
  pthread_create(&thread, 0, spin, 0);
  spin(0);
  pthread_join(thread, 0);
  return child && wait(0) < 0;
}
"""


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    path = tmp_path_factory.mktemp("busy") / "busy"
    flags = ["-O1", "-g", "-fno-omit-frame-pointer", "-pthread"]
    run(tool("gcc"), *flags, "-xc", "-", "-o", path, input=BUSY)
    return path


@pytest.mark.parametrize("flags", ["", "-g", "-z", "-g -z -o -", "-o -", "--buildid-mmap -d"])
def test_real_recordings_agree_with_perf_script(tmp_path, busy, flags):
    path, perf = tmp_path / "perf.data", tool("perf")
    output = f"> {path}" if "-o -" in flags else f"-o {path}"
    run("sh", "-c", f"{perf} record -q -N -e cpu-clock {flags} {output} -- sh -c '{busy}; {busy}'")
    printing = [perf, "script", "-i", path, "--show-mmap-events", "--show-task-events"]
    text = run(*printing, "-F", "pid,tid,event,ip,dso")

    by_perf = Counter(run(perf, "script", "-i", path, "-G", "-F", "ip,dso").split()[1::2])
    census = json.loads(profgen("show", "--json", path).stdout)
    assert census["samples"] == by_perf.total()
    assert census["binaries"][0]["path"] == str(busy)
    assert census["binaries"][0]["samples"] == by_perf[f"({busy})"]
    native = generate_from(tmp_path, path.read_bytes(), busy)
    places = run(perf, "script", "-i", path, "-G", "-F", "ip,sym,dso").splitlines()
    own = [place for place in places if str(busy) in place and not re.search("@plt|unknown", place)]
    # .plt counts as outside the binary, and perf takes its first stub for the end of _init.
    assert 0 <= len(own) - native.run_summary["used"] <= sum(" _init " in place for place in own)
    assert text_of(native) == profile_of(tmp_path, text, busy)
