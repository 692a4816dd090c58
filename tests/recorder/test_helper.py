"""The helper: its confinement, its failures, and its x86 decoder."""

import ctypes
import os
import random
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from profgen.recorder import lookahead, procfs, software
from tests.recorder.recordings import attached, running, samples, wait_until
from tests.recorder.stepping import IS_X86
from tests.support import ROOT, run, tool

SOURCES = ROOT / "profgen/recorder/helper"
FORBIDDEN = [
    "write to the program",
    "write elsewhere",
    "map a file",
    "open a file",
    "send a signal",
    "write to a process",
    "trace",
]


@pytest.mark.parametrize("call", ["read the program", *FORBIDDEN])
def test_the_sandbox_kills_at_any_other_system_call(built, call):
    done = subprocess.run([built("confined", f"-I{SOURCES}"), call], capture_output=True)
    assert done.returncode == (-signal.SIGSYS if call in FORBIDDEN else 0)


def working_helper(recorder, but=None):
    """The helper below this profgen, once it has read some of the program."""

    def find():
        for pid in procfs.families([recorder.pid], but=[but]):
            try:
                if procfs.read(pid, "comm").strip() == lookahead.PROGRAM.name.encode()[:15]:
                    return int(procfs.fields(pid, "io")[b"rchar"]) > 100_000 and pid
            except (FileNotFoundError, ProcessLookupError):
                pass
        return None

    return wait_until(find)


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can look into the helper")


@needs_root
def test_the_helper_has_no_privileges_and_cannot_write_to_the_program(built, tmp_path):
    with (
        running(built("proportions"), 4_000_000_000) as process,
        attached(tmp_path / "perf.txt", process.pid, "--overhead=20") as recorder,
    ):
        helper = working_helper(recorder)
        status = {key: value.split() for key, value in procfs.fields(helper, "status").items()}
        assert (status[b"Seccomp"], status[b"NoNewPrivs"]) == ([b"2"], [b"1"])
        assert int(status[b"CapPrm"][0], 16) == 0 and status[b"Uid"] == [b"65534"] * 4
        files = {path.name: os.readlink(path) for path in Path(f"/proc/{helper}/fd").iterdir()}
        assert files.pop("0").startswith("socket:")
        assert files == {"1": f"/proc/{process.pid}/mem", "2": "/dev/null"}
        assert int(procfs.fields(helper, "fdinfo/1")[b"flags"], 8) & os.O_ACCMODE == os.O_RDONLY


@needs_root
@pytest.mark.parametrize(
    ("number", "reason"), [(signal.SIGKILL, "it crashed"), (signal.SIGSTOP, "it took too long")]
)
def test_a_failed_helper_costs_one_burst(built, tmp_path, number, reason):
    program, recording = built("proportions"), tmp_path / "perf.txt"
    with (
        running(program, 4_000_000_000) as process,
        attached(recording, process.pid, "--overhead=10") as recorder,
    ):
        os.kill(first := working_helper(recorder), number)
        working_helper(recorder, but=first)
        time.sleep(0.1)
        recorder.terminate()
        messages = recorder.communicate(timeout=30)[1]
        assert procfs.is_running(process.pid) and not procfs.status(process.pid).tracer
    assert f"lost 1 burst(s): the helper failed: {reason}" in messages
    assert recorder.returncode == 0 and len(list(samples(recording, program))) > 1


@pytest.fixture(scope="module")
def decoded_size(built):
    """Gives 0 for an instruction that the helper refuses."""
    if not IS_X86:
        pytest.skip("the decoder is built only on x86-64")
    library = ctypes.CDLL(built("instruction_size", "-shared", "-fPIC", f"-I{SOURCES}"))
    return lambda code: library.instruction_size(code, len(code))


def listing(*arguments):
    text = run(tool("objdump"), "--insn-width=16", *arguments)
    lines = re.findall(r"^ *\w+:\t([\w ]+)\t(.*)", text, re.MULTILINE)
    return {bytes.fromhex(code): text for code, text in lines}


def test_instruction_sizes_in_the_c_library_are_objdumps(decoded_size):
    instructions = listing("-d", run(tool("gcc"), "-print-file-name=libc.so.6").strip())
    sizes = {code: decoded_size(code + bytes(15)) for code in instructions}
    # objdump joins `fwait` to the instruction after it.
    wrong = [
        instructions[c] for c, size in sizes.items() if size not in (0, len(c)) and c[0] != 0x9B
    ]
    assert wrong == [] and list(sizes.values()).count(0) < len(sizes) / 1000


def test_instruction_sizes_in_random_bytes_are_objdumps(decoded_size, tmp_path):
    generator = random.Random(1)
    starts = [b"", b"\x0f", b"\x66", b"\x67", b"\x48", b"\x66\x0f\x3a", b"\xc4", b"\xc5", b"\x62"]
    noise = b"".join(generator.choice(starts) + generator.randbytes(6) for _ in range(20_000))
    (tmp_path / "noise").write_bytes(noise)
    instructions = listing("-D", "-b", "binary", "-m", "i386:x86-64", tmp_path / "noise")
    # Left out: what objdump gives up on or joins, and 16-bit branches, which end a burst.
    unclear = re.compile(r"bad|\.byte|^(data16|addr32|rex|[c-gs]s|lock|rep)\S*( |$)|^(j|call)")
    compared = {c: t for c, t in instructions.items() if not unclear.search(t) and 0x9B not in c}
    wrong = [t for c, t in compared.items() if decoded_size(c + bytes(15)) not in (0, len(c))]
    assert len(compared) > 10_000 and wrong == []


def test_trying_ptrace_and_the_helper_leaves_no_process():
    before = procfs.children(threading.get_native_id())
    for _ in range(30):  # the trial's process is now and then traced before its exec has ended
        software.check_usable()
    assert set(procfs.children(threading.get_native_id())) <= set(before)
