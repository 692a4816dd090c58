"""The entry point: chooses the subcommand, and turns errors into messages."""

from __future__ import annotations

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from profgen.base.errors import ProfgenError
from profgen.base.printable import printable

# Each is a module of this package with `run(arguments) -> int`.
SUBCOMMANDS = ("record", "show", "report", "merge", "overlap")

log = logging.getLogger("profgen")


class StderrHandler(logging.Handler):
    """Prints a record as one line. Control characters in names and paths are escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(f"profgen: {level}{printable(record.getMessage())}", file=sys.stderr)


def main(arguments: Sequence[str]) -> int:
    command, rest = "generate", list(arguments)
    if rest and rest[0] in SUBCOMMANDS:
        command = rest.pop(0)
    handler, level = StderrHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        status: int = import_module(f"profgen.cli.{command}").run(rest)
        sys.stdout.flush()
        return status
    except ProfgenError as error:
        log.error("%s", error)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        log.error("interrupted")
        return 128 + signal.SIGINT
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def prepare_process(arguments: Sequence[str]) -> None:
    """Settings that suit a process of its own, and that a library may not make."""
    # Profiles are many small objects without cycles: collecting often only costs time.
    gc.set_threshold(1_000_000)
    if "record" not in arguments[:1]:  # whose child must see the user's environment
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads burn CPU time


def console() -> NoReturn:
    prepare_process(sys.argv[1:])
    status = main(sys.argv[1:])
    # Every file is closed by now, and tearing the interpreter down would take 30 ms more.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
