"""The command line of `profgen record`, and its choice of method."""

import os
import subprocess

import pytest

from profgen.cli.main import main
from profgen.recorder import hardware
from tests.recorder.recordings import record
from tests.support import PROFGEN, profgen

SCRIPT = "PERF_RECORD_MMAP2 1/1: [0x1000(0x1000) @ 0 0:0 0 0]: r-xp /0x\n 10 0x1/0x2/P/-/-/0\n"
FAKE_PERF = f"""#!/bin/sh
echo "$*" >> "$0.log"
[ -e "$0.refuses" ] && echo 'No permission to enable the event.' >&2 && exit 255
[ "$1" = script ] && exec printf '{SCRIPT}'
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the command"),
        (["--", "./missing"], "./missing: cannot run: No such file"),
        (["true", "--", "x"], "stands before `--`"),
        (["--overhead=0", "--", "true"], "--overhead takes a percentage"),
        (["--overhead=nan", "--", "true"], "--overhead takes a percentage"),
        (["--overhead=much", "--", "true"], "invalid percentage"),
        (["-o", "no/perf.txt", "--", "touch", "ran"], "create its folder"),
    ],
)
def test_errors_leave_the_output_alone(tmp_path, arguments, message):
    (tmp_path / "perf.txt").write_text("earlier")
    done = profgen("record", "--method=software", *arguments, cwd=tmp_path)
    assert done.returncode == 1 and message in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("perf.txt", "earlier")
    ]


def test_exit_status_and_a_warning_without_samples(tmp_path):
    done = record(tmp_path / "perf.txt", "sh", "-c", "exit 42")
    assert done.returncode == 42
    assert "recording in software" in done.stderr and "warning" in done.stderr


def test_a_full_disk_is_reported_after_the_program_has_finished(built):
    done = record("/dev/full", built("behaviours"), "threads")
    assert (done.stdout, done.returncode) == ("done\n", 1)
    assert "No space left" in done.stderr


def test_forbidden_ptrace_is_named_before_the_command_runs(built, tmp_path):
    command = [built("no_ptrace"), *PROFGEN, "record", "--method=software", "--", "touch", "ran"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "ptrace is not allowed" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Stands in for perf and for the kernel's description of the processor."""
    (tmp_path / "perf").write_text(FAKE_PERF)
    (tmp_path / "perf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(hardware, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(hardware, "EVENT_SOURCES", tmp_path)
    monkeypatch.setattr("profgen.recorder.launch._own_environment", lambda: os.environb)
    monkeypatch.chdir(tmp_path)

    def describe(cpuinfo, source="cpu", depth=0):
        (tmp_path / "cpuinfo").write_text(cpuinfo)
        (tmp_path / source / "caps").mkdir(parents=True)
        (tmp_path / source / "caps/branches").write_text(f"{depth}\n")

    return describe


@pytest.mark.parametrize(
    ("description", "name", "event"),
    [
        (("vendor_id : GenuineIntel", "cpu_core", 32), "Intel LBR", "br_inst_retired.near_taken"),
        (("flags : ibrs brs", "cpu", 16), "AMD BRS", "ex_ret_brn_tkn"),
        (("flags : amd_lbr_v2", "cpu", 16), "AMD LbrExtV2", "ex_ret_brn_tkn"),
        (("CPU implementer : 0x41", "armv8_pmuv3_0", 64), "Arm BRBE", "br_retired"),
    ],
)
def test_hardware_is_used_through_perf(machine, tmp_path, capsys, description, name, event):
    machine(*description)
    assert main(["record", "-g", "--", "sh", "-c", "exit 3"]) == 3
    messages = capsys.readouterr().err
    assert name in messages and "wrote 1 samples" in messages
    assert (tmp_path / "perf.txt").read_text() == SCRIPT
    _, recording, converting = (tmp_path / "perf.log").read_text().splitlines()
    assert f" -e {event}:u -b " in recording and " --call-graph fp " in recording
    assert converting.startswith("script --show-mmap-events -F ip,brstack ")


@pytest.mark.parametrize(
    ("cpuinfo", "message"),
    [("flags : ibrs", "no branch-sampling hardware"), ("flags : brs", "No permission")],
)
def test_unusable_hardware(machine, tmp_path, capsys, cpuinfo, message):
    machine(cpuinfo)
    (tmp_path / "perf.refuses").touch()
    assert main(["record", "--method=hardware", "--", "true"]) == 1
    assert message in capsys.readouterr().err
