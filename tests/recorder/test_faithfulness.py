"""A recorded program must behave as it does alone."""

import os
import signal
import subprocess

import pytest

from tests.recorder.recordings import branches_by_function, record, record_without_breakpoints
from tests.support import PROFGEN

# Each with the functions that must have been sampled.
BEHAVIOURS = {
    "threads": ["first_worker", "second_worker"],
    "processes": ["first_worker", "second_worker", "third_worker"],
    "exec_from_thread": ["third_worker"],
    "leader_exits": ["first_worker"],
    "short_children": [],
    "killed_children": ["work"],
    "orphan": ["second_worker"],
    "outliving_child": ["work"],
    "timer_signals": ["work"],
    "queued_signals": ["work"],
    "queued_signals_ignoring_trap": ["work"],
    "faults": [],
    "blocked_trap": ["work"],
    "ignored_trap": ["work"],
    "job_control": [],
    "sleeping_calls": [],
    "child_ends_during_wait": [],
    "large_reads": [],
    "large_writes": [],
    "affinity": ["first_worker"],
    "trap_flag": [],
    "crash": ["first_worker"],
}


@pytest.mark.parametrize("name", BEHAVIOURS)
def test_same_output_and_status(built, tmp_path, name):
    program, recording = built("behaviours"), tmp_path / "perf.txt"
    alone = subprocess.run([program, name], capture_output=True, text=True, cwd=tmp_path)
    assert alone.returncode == (-signal.SIGABRT if name == "crash" else 0), alone.stdout
    recorded = record(recording, program, name, flags=["--overhead=5000"], cwd=tmp_path)
    assert (recorded.stdout, recorded.returncode) == (alone.stdout, alone.returncode)
    assert set(BEHAVIOURS[name]) <= set(branches_by_function(recording, program))


@pytest.mark.parametrize("name", ["trap_flag", "ignored_trap", "faults", "timer_signals"])
def test_where_breakpoints_do_not_work(built, tmp_path, name):
    done = record_without_breakpoints(tmp_path / "perf.txt", built("behaviours"), name)
    assert (done.stdout, done.returncode) == ("done\n", 0)


def test_threads_that_ignore_sigtrap_are_left_alone(built, tmp_path):
    done = record(tmp_path / "perf.txt", built("behaviours"), "ignored_trap_with_threads")
    assert (done.stdout, done.returncode) == ("done\n", 0)
    assert "several threads ignores SIGTRAP" in done.stderr


def test_library_loaded_late(built, tmp_path):
    plugin = built("plugin", "-shared", "-fPIC")
    done = record(tmp_path / "perf.txt", built("behaviours"), "late_library", plugin)
    assert done.returncode == 0
    assert branches_by_function(tmp_path / "perf.txt", plugin)["plugin_work"] > 0


def test_inherits_what_the_recorder_inherited(tmp_path):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    with open(os.devnull) as extra:
        settings = {
            "env": {"PATH": os.environ["PATH"], "ODD": "a=b\nc"},
            "preexec_fn": prepare,
            "pass_fds": [extra.fileno()],
            "input": "typed\n",
        }
        status = ["grep", "-E", "^(Sig(Blk|Ign|Cgt)|Cpus_allowed:|Umask)", "/proc/self/status"]
        echo = ["printf", "[%s]", "--", "-o", "", "--"]
        for command in (status, ["ls", "/proc/self/fd"], ["env"], ["cat"], echo):
            alone = subprocess.run(command, capture_output=True, text=True, **settings)
            assert record(tmp_path / "perf.txt", *command, **settings).stdout == alone.stdout != ""


@pytest.mark.parametrize("handles", [False, True], ids=["dies", "handles"])
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["^C", "kill"]
)
def test_a_signal_arrives_once_and_leaves_a_recording(built, tmp_path, send, number, handles):
    program, recording = built("behaviours"), tmp_path / "perf.txt"
    command = [*PROFGEN, "record", "--method=software", "-o", recording, "--", program]
    with subprocess.Popen(
        [*command, "await_signal", *([str(int(number))] if handles else [])],
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        send(recorder.pid, number)
        output, _ = recorder.communicate(timeout=30)
    assert (output, recorder.returncode) == (("1\ndone\n", 0) if handles else ("", -number))
    assert branches_by_function(recording, program)["first_worker"] > 0
    with pytest.raises(ProcessLookupError):
        os.killpg(recorder.pid, 0)
