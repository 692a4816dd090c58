"""A kernel module: its headers as a folder's are read, and then all of it."""

import tempfile
from contextlib import suppress
from pathlib import Path

from profgen.base.errors import ProfgenError
from symbolizer.binary import Binary
from symbolizer.elf.identity import identify
from tests.fuzz.elf import ask_everything
from tests.support import TESTDATA


def seeds():
    return [(TESTDATA / "module/driver.ko").read_bytes()]


def run(data):
    with tempfile.NamedTemporaryFile(suffix=".ko") as file, suppress(ProfgenError):
        Path(file.name).write_bytes(data)
        identify(file.name)
        ask_everything(Binary(file.name))
