"""Branch stacks from the processor, through `perf record`."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from profgen.base.errors import ProfgenError
from profgen.recorder.launch import Launcher

EVENT_SOURCES = Path("/sys/bus/event_source/devices")
CPU_INFO = Path("/proc/cpuinfo")
PERIOD = 100_003  # a prime, so that it cannot fall in step with a loop


class Facility(NamedTuple):
    name: str
    event: str


# The kernel's Documentation/dev-tools/autofdo.rst samples on retired taken branches. For AMD it
# gives libpfm's name, RETIRED_TAKEN_BRANCH_INSTRUCTIONS; perf's own needs no libpfm.
INTEL_LBR = Facility("Intel LBR", "br_inst_retired.near_taken:u")
AMD_BRS = Facility("AMD BRS", "ex_ret_brn_tkn:u")
AMD_LBR = Facility("AMD LbrExtV2", "ex_ret_brn_tkn:u")
ARM_BRBE = Facility("Arm BRBE", "br_retired:u")


class Unavailable(Exception):
    """The message says why branch hardware cannot be used."""


def find_facility() -> Facility:
    """The branch hardware of this machine, once perf has shown that it works."""
    facility = _advertised_facility()
    if not shutil.which("perf"):
        raise Unavailable(f"{facility.name} needs perf, which is not installed")
    with tempfile.TemporaryDirectory() as folder:
        command = _record_command(facility, Path(folder, "perf.data"), call_stacks=False)
        trial = subprocess.run(
            [*command, sys.executable, "-I", "-S", "-c", ""],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    if trial.returncode:
        raise Unavailable(f"perf cannot use {facility.name}: {_complaint(trial.stderr)}")
    return facility


def _advertised_facility() -> Facility:
    words = set(CPU_INFO.read_bytes().split())
    if b"amd_lbr_v2" in words:
        return AMD_LBR
    if b"brs" in words:
        return AMD_BRS
    for depth in EVENT_SOURCES.glob("*/caps/branches"):
        with suppress(OSError, ValueError):
            if int(depth.read_text()):
                return INTEL_LBR if b"GenuineIntel" in words else ARM_BRBE
    raise Unavailable("this machine has no branch-sampling hardware")


def record(
    launcher: Launcher,
    facility: Facility,
    command: Sequence[str],
    output: BinaryIO,
    call_stacks: bool,
) -> int:
    """Gives the number of samples. perf ends as its command does."""
    if not shutil.which(command[0]):
        raise ProfgenError(f"{command[0]}: cannot run; check the path and its permissions")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "perf.data")
        launcher.start([*_record_command(facility, data, call_stacks), *command])
        launcher.wait()
        return _convert(data, output)


def _record_command(facility: Facility, data: Path, call_stacks: bool) -> list[str]:
    sampling = ["-e", facility.event, "-b", "-c", str(PERIOD)]
    stacks = ["--call-graph", "fp"] if call_stacks else []
    return ["perf", "record", "-q", "-N", *sampling, *stacks, "-o", str(data), "--"]


def _convert(data: Path, output: BinaryIO) -> int:
    command = ["perf", "script", "--show-mmap-events", "-F", "ip,brstack", "-i", str(data)]
    samples = 0
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as script:
            for line in script.stdout or ():
                samples += b"/0x" in line and b"PERF_RECORD_" not in line
                output.write(line)
        if script.returncode:
            errors.seek(0)
            reason = _complaint(errors.read())
            raise ProfgenError(f"perf script failed: {reason}; try --method=software")
    return samples


def _complaint(stderr: bytes) -> str:
    return " ".join(stderr.decode(errors="replace").split())[:200]
