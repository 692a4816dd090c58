"""The real thread, stepped after a burst, takes the branches that the helper has foreseen."""

import os
import sys

import pytest

from profgen.recorder.lookahead import Ending, Limits
from tests.recorder.conftest import PROGRAMS
from tests.recorder.recordings import running
from tests.recorder.stepping import IS_X86, check_bursts
from tests.support import run, tool

STEPS = int(os.environ.get("PROFGEN_STEPS", 30_000))
# Stepping is slow, and many starts test more than a few long bursts.
AMPLE = Limits(window=STEPS // 30, stint=1, warm_up=0, patience=30)
NATIVE = ["-O2", "-march=native" if IS_X86 else "-mbranch-protection=standard"]


def endings_in(*command, awaited=Ending.WINDOW, limits=AMPLE):
    with running(*command) as process:
        assert process.stdout.readline() == "ready\n"
        return check_bursts(process.pid, STEPS, awaited, limits)


@pytest.mark.parametrize("name", ["vectors", "strings", "exceptions", "thread_data", "signals"])
def test_bursts_are_right_and_whole(built, name):
    endings = endings_in(built("foreseen.cpp", *NATIVE), name)
    assert endings[Ending.WINDOW] > 0.8 * endings.total(), endings


def test_a_library_in_the_place_of_another_is_noticed(built):
    libraries = [built("mixer", "-shared", "-fPIC", f"-DFACTOR={n}") for n in (69069, 1664525)]
    program = built("foreseen.cpp", *NATIVE)
    assert endings_in(program, "libraries", *libraries, awaited=Ending.STALE)[Ending.WINDOW]


def test_rewritten_code_is_noticed(built):
    program = built("foreseen.cpp", *NATIVE)
    assert endings_in(program, "rewritten_code", awaited=Ending.STALE)[Ending.WINDOW]


def test_nothing_counts_after_time_has_run_out(built):
    program, hurried = built("foreseen.cpp", *NATIVE), Limits(10 * STEPS, 0.0004, 1, 30)
    assert endings_in(program, "exceptions", awaited=Ending.LIMIT, limits=hurried)[Ending.LIMIT]


def test_python():
    script = "print('ready', flush=True)\nwhile True: sorted(map(str, range(999)), key=hash)"
    assert endings_in(sys.executable, "-c", script)[Ending.WINDOW]


def test_node():
    assert endings_in(tool("node"), PROGRAMS / "churn.js")[Ending.WINDOW]


def test_go(tmp_path):
    environment = {**os.environ, "GOCACHE": str(tmp_path / "cache")}
    run(tool("go"), "build", "-o", tmp_path / "churn", PROGRAMS / "churn.go", env=environment)
    assert endings_in(tmp_path / "churn")[Ending.WINDOW]
