from functools import cache
from pathlib import Path

import pytest

from tests.support import run, tool

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Compiles one of `programs/`, once."""
    folder = tmp_path_factory.mktemp("record programs")

    @cache
    def build(name, *flags):
        options = ["-O1", "-g", "-pthread", "-fno-omit-frame-pointer", *flags]
        run(tool("gcc"), *options, PROGRAMS / f"{name}.c", "-o", folder / name)
        return folder / name

    return build
