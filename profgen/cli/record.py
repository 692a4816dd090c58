"""`profgen record`: runs a command and writes its branch stacks."""

from __future__ import annotations

import argparse
import logging
import os
import resource
import signal
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from profgen.base.errors import ProfgenError
from profgen.base.files import check_output, open_output
from profgen.base.used_files import files_of_command
from profgen.cli.flags import FlagParser

if TYPE_CHECKING:
    from profgen.recorder.hardware import Facility
    from profgen.recorder.launch import Launcher

DEFAULT_OVERHEAD = 1200
OVERHEAD_RANGE = (0.1, 10_000)
FEW_SAMPLES = 1000

DESCRIPTION = """\
Runs a command and writes its branch stacks as `perf script` text, for
`profgen --perfscript`. The exit status is the command's."""

log = logging.getLogger("profgen")


def run(arguments: list[str]) -> int:
    flags = _parse(arguments)
    check_output(flags.output, keep=files_of_command(flags.command, flags.output))

    from profgen.recorder.launch import launcher

    facility = _choose_facility(flags.method)
    with launcher() as running:
        with open_output(flags.output) as output:
            if facility:
                samples, cost = _with_hardware(running, facility, flags, output)
            else:
                samples, cost = _in_software(running, flags, output)
        log.info("wrote %d samples to %s (%s)", samples, flags.output, cost)
        if samples < FEW_SAMPLES:
            verdict = "too few samples for a good profile" if samples else "no samples were taken"
            log.warning("%s; record a workload that computes for a second or more", verdict)
        status = running.wait()
    return status if status >= 0 else _die_from(-status)


def _parse(arguments: list[str]) -> argparse.Namespace:
    usage = "profgen record [flags] -- COMMAND [ARGUMENT...]"
    parser = FlagParser("profgen record", usage=usage, description=DESCRIPTION)
    add = parser.add_argument
    add("-o", "--output", default="perf.txt", metavar="FILE", help="the recording (perf.txt)")
    add("-g", "--call-graph", action="store_true", help="add call stacks, from frame pointers")
    add(
        "--method",
        choices=("auto", "hardware", "software"),
        default="auto",
        help="perf with branch hardware, or ptrace (auto: hardware where it works)",
    )
    add(
        "--overhead",
        type=percentage,
        default=DEFAULT_OVERHEAD,
        metavar="PERCENT",
        help=f"the run time that software sampling may add ({DEFAULT_OVERHEAD}: 13 times as long)",
    )
    add("command", nargs="*", help=argparse.SUPPRESS)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    flags = parser.parse(arguments[:end])
    if flags.command and end < len(arguments):
        parser.error(f"{flags.command[0]} stands before `--`; put the whole command after it")
    flags.command += arguments[end + 1 :]
    if not flags.command:
        parser.error("name the command to record, after `--`")
    if not OVERHEAD_RANGE[0] <= flags.overhead <= OVERHEAD_RANGE[1]:
        parser.error("--overhead takes a percentage from {} to {}".format(*OVERHEAD_RANGE))
    return flags


def percentage(text: str) -> float:
    return float(text.removesuffix("%"))


def _choose_facility(method: str) -> Facility | None:
    """None stands for software."""
    from profgen.recorder import hardware, software

    reason = "as asked"
    if method != "software":
        try:
            facility = hardware.find_facility()
        except hardware.Unavailable as error:
            if method == "hardware":
                raise ProfgenError(f"{error}; use --method=software") from error
            reason = str(error)
        else:
            log.info("recording in hardware, with %s (%s)", *facility)
            return facility
    software.check_ptrace()
    log.info("recording in software, with ptrace (%s)", reason)
    return None


def _with_hardware(
    running: Launcher, facility: Facility, flags: argparse.Namespace, output: BinaryIO
) -> tuple[int, str]:
    from profgen.recorder import hardware

    samples = hardware.record(running, facility, flags.command, output, flags.call_graph)
    return samples, f"one in {hardware.PERIOD} branches; slowdown not measured"


def _in_software(running: Launcher, flags: argparse.Namespace, output: BinaryIO) -> tuple[int, str]:
    from profgen.recorder.script import ScriptWriter
    from profgen.recorder.software import Sampler

    sampler = Sampler(running, flags.overhead / 100, flags.call_graph)
    running.start(flags.command)
    samples = sampler.run(ScriptWriter(output, flags.call_graph).write)
    return samples, f"slowdown about {sampler.pacer.slowdown():.1f}x"


def _die_from(number: int) -> int:
    """Ends as the command did: a shell stops its loop only if the child died from Ctrl-C."""
    log.info("the command died from signal %d (%s)", number, signal.strsignal(number))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command's core file must stay
    with suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
