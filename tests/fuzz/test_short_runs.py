"""A brief seeded run of every target. tests/tools/fuzz makes long ones under AddressSanitizer."""

import pytest

from tests.fuzz._engine import fuzz, targets


@pytest.mark.parametrize("target", targets())
def test_target_survives(target, tmp_path):
    done = fuzz(target, tmp_path / "input", seconds=5, runs=400)
    assert done.returncode == 0, f"on {tmp_path / 'input'}:\n{done.stderr}"
    assert int(done.stdout.split()[-1]) > 0


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("raise KeyError", "KeyError"),
        ("import ctypes; ctypes.string_at(1)", "Segmentation fault"),
        ("bytearray(1 << 30)", "MemoryError"),
        ("import signal, time; signal.setitimer(0, 0.01); time.sleep(60)", "in run"),
    ],
    ids=["exception", "crash", "allocation", "hang"],
)
def test_faults_are_caught_with_their_input(fault, report, tmp_path):
    (tmp_path / "faulty").mkdir()
    (tmp_path / "faulty" / "target.py").write_text(
        f"def seeds(): return [b'seed']\ndef run(data):\n  if len(data) < 4: {fault}\n"
    )
    last_input = tmp_path / "input"
    done = fuzz("faulty.target", last_input, seconds=5, environment={"PYTHONPATH": str(tmp_path)})
    assert done.returncode != 0
    assert report in done.stderr
    assert len(last_input.read_bytes()) < 4
