import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import TOOLS, llvm, run, tool

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """The small corpus, by case name. PROFGEN_CORPUS names a folder that keeps it between runs."""
    llvm("llvm-profgen")
    for name in ("qemu-x86_64", "perf", "aarch64-linux-gnu-g++"):
        tool(name)
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    folder = Path(os.environ.get("PROFGEN_CORPUS") or shared / "corpus")
    run(sys.executable, TOOLS / "make-corpus", folder, "small")
    cases = json.loads((folder / "cases.json").read_text())
    return {case["name"]: case for case in cases if case["tier"] == "small"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Logged names may hold stray bytes, which pytest-xdist cannot send between its processes."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report
