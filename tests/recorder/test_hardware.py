"""Recording in hardware, with a stand-in for perf and for the description of the processor."""

import os
import signal
import subprocess
import sys
import time

import pytest

from profgen.base.file_kinds import FileKind, file_kind
from profgen.recorder import procfs
from tests.recorder.recordings import running, wait_until
from tests.support import profgen, tool

SCRIPT = (
    "1/1 PERF_RECORD_MMAP2 1/1: [0x1000(0x1000) @ 0 0:0 0 0]: r-xp /0x\n1/1 10 0x1/0x2/P/-/-/0\n"
)
# Logs its arguments, and refuses those that match a pattern in `perf.refuses`.
FAKE_PERF = f"""#!/bin/sh
echo "$*" >> "$0.log"
echo "$*" | grep -qsf "$0.refuses" && echo 'No permission to enable the event.' >&2 && exit 255
[ "$1" = script ] && exec printf '{SCRIPT}'
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
"""
# The real perf, on a timer instead of branches.
TIMER_PERF = """#!/bin/sh
case "$*" in *-I*) exit 0; esac  # the trial run
exec {} $(echo "$*" | sed 's/-e [^ ]* -b -c [0-9]*/-e cpu-clock:u -F 1000/; s/,brstack//')
"""
ON_DESCRIBED_MACHINE = """
from pathlib import Path
from profgen.cli.main import console
from profgen.recorder import hardware
hardware.CPU_INFO, hardware.EVENT_SOURCES = Path("cpuinfo"), Path(".")
console()
"""
INTEL = "vendor_id : GenuineIntel"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives the command for `profgen record` on the machine described."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)

    def describe(cpuinfo=INTEL, source="cpu", depth=32, perf=FAKE_PERF):
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        (tmp_path / "perf").write_text(perf)
        (tmp_path / "perf").chmod(0o755)
        (tmp_path / "cpuinfo").write_text(cpuinfo)
        (tmp_path / source / "caps").mkdir(parents=True)
        (tmp_path / source / "caps/branches").write_text(f"{depth}\n")
        return [sys.executable, "-c", ON_DESCRIBED_MACHINE, "record"]

    return describe


def finish(*command):
    with running(*command, stderr=subprocess.PIPE) as process:
        messages = process.communicate(timeout=60)[1]
    assert "Traceback" not in messages, messages
    return process.returncode, messages


@pytest.mark.parametrize(
    ("description", "name", "event"),
    [
        ((INTEL, "cpu_core", 32), "Intel LBR", "br_inst_retired.near_taken:uppp"),
        (("flags : ibrs brs", "cpu", 16), "AMD BRS", "ex_ret_brn_tkn:u"),
        (("flags : amd_lbr_v2", "cpu", 16), "AMD LbrExtV2", "ex_ret_brn_tkn:u"),
        (("CPU implementer : 0x41", "armv8_pmuv3_0", 64), "Arm BRBE", "br_retired:u"),
    ],
)
def test_hardware_is_used_through_perf(machine, tmp_path, description, name, event):
    status, messages = finish(*machine(*description), "-g", "--", "sh", "-c", "exit 3")
    assert status == 3 and name in messages and "wrote 1 samples" in messages
    assert (tmp_path / "perf.txt").read_text() == SCRIPT
    _, recording, converting = (tmp_path / "perf.log").read_text().splitlines()
    assert f" -e {event} -b " in recording and " --call-graph fp " in recording
    assert converting.startswith("script --show-mmap-events --show-task-events -F pid,")


@pytest.mark.parametrize(
    ("refused", "event"),
    [
        (":uppp", "br_inst_retired.near_taken:upp"),
        (":up", "br_inst_retired.near_taken:u"),
        ("near_taken", "branches:u"),
    ],
)
def test_the_best_event_that_works_is_chosen(machine, tmp_path, refused, event):
    (tmp_path / "perf.refuses").write_text(refused)
    status, messages = finish(*machine(), "--", "true")
    assert status == 0 and f"Intel LBR ({event})" in messages


@pytest.mark.parametrize(
    ("cpuinfo", "refused", "message"),
    [
        ("flags : ibrs", "record", "no branch-sampling hardware"),
        ("flags : brs", "record", "cannot use AMD BRS: No permission"),
        ("flags : brs", " -p ", "perf record failed: No permission"),
    ],
)
def test_unusable_hardware_runs_nothing(machine, tmp_path, cpuinfo, refused, message):
    (tmp_path / "perf.refuses").write_text(refused)
    status, messages = finish(*machine(cpuinfo, depth=0), "--method=hardware", "touch", "ran")
    assert status == 1 and message in messages
    assert not (tmp_path / "ran").exists() and not (tmp_path / "perf.txt").exists()


@pytest.fixture
def with_real_perf(machine):
    return [*machine(perf=TIMER_PERF.format(tool("perf"))), "--method=hardware"]


def sampled_functions(program, recording):
    done = profgen("--binary", program, "--perfscript", recording, "--format=text", "-o", "-")
    assert done.returncode == 0, done.stderr
    return {line.partition(":")[0] for line in done.stdout.splitlines() if line[0] != " "}


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_spares_the_recording(
    with_real_perf, built, tmp_path, send, number
):
    program = built("behaviours")
    with running(
        *with_real_perf,
        *("--", program, "await_signal", int(number)),
        process_group=0,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        assert (recorder.communicate(timeout=60)[0], recorder.returncode) == ("1\ndone\n", 0)
    assert {"first_worker", "work"} <= sampled_functions(program, tmp_path / "perf.txt")


def test_attaching_for_a_duration_writes_perf_data(with_real_perf, built, tmp_path):
    program, recording = built("proportions"), tmp_path / "perf.data"
    with running(program, 4_000_000_000) as process:
        status, messages = finish(
            *with_real_perf, "-p", process.pid, "--duration=0.5", "-o", recording
        )
        assert (status, process.poll()) == (0, None), messages
    assert file_kind(recording.read_bytes()) is FileKind.PERF_DATA
    assert "wrote 0" not in messages and "rare" in sampled_functions(program, recording)


def has_descendant(pid, executable):
    return any(procfs.executable(p).endswith(executable) for p in procfs.families([pid], but=()))


def test_attaching_ends_with_the_process(with_real_perf, built, tmp_path):
    program = built("behaviours")
    with (
        running(program, "await_signal") as process,
        running(*with_real_perf, "-p", process.pid) as recorder,
    ):
        wait_until(lambda: has_descendant(recorder.pid, "/cat"))
        time.sleep(0.3)
        process.kill()
        assert recorder.wait(timeout=60) == 0
    assert "work" in sampled_functions(program, tmp_path / "perf.txt")
