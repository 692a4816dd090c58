"""The recipes in examples/, each taken through the whole loop and then moved."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import LLVM_BIN, ROOT, llvm, profgen, run, tool


def make(folder, target):
    return run(tool("make"), *[target] * (target != "build"), cwd=folder)


def cmake(folder, target):
    if not (folder / "build").exists():
        settings = "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_COMPILER=clang++"
        run(tool("cmake"), "-B", "build", *settings, cwd=folder)
    return run("cmake", "--build", "build", "-t", target.replace("build", "all"), cwd=folder)


def cargo(folder, target):
    tool("cargo")
    return run(folder / "autofdo", target)


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Puts LLVM 22 and this profgen on the path."""
    llvm("clang")
    (script := tmp_path / "profgen").write_text(f'#!/bin/sh\nexec {sys.executable} -m profgen "$@"')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{LLVM_BIN}:{os.environ['PATH']}")
    for name in ("PROFGEN", "MAKEFLAGS", "CARGO_TARGET_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("build", "program"), [(make, "app"), (cmake, "build/app"), (cargo, "target/release/app")]
)
@pytest.mark.usefixtures("commands")
def test_the_profile_is_used_rebuilt_with_and_survives_a_move(tmp_path, build, program):
    example = ROOT / "examples" / build.__name__
    folder, moved = (shutil.copytree(example, tmp_path / name) for name in ("here", "over there"))

    def built(where):
        build(where, "build")
        run(llvm("llvm-objcopy"), "-Obinary", "-j.text", where / program, tmp_path / "code")
        return (tmp_path / "code").read_bytes(), (where / program).stat().st_mtime_ns

    build(folder, "profile")
    plain = (folder / program).stat().st_mtime_ns
    code, time = built(folder)
    assert time != plain and built(folder) == (code, time)

    shutil.copy(folder / "app.prof", moved)
    assert built(moved)[0] == code
    assert "Applies: 100.0%" in build(moved, "check-profile")

    (folder / "app.prof").write_text("elsewhere:1:1\n 1: 1\n")
    assert built(folder)[0] != code


def test_a_rust_program_without_debug_info_gets_advice_for_cargo(tmp_path):
    folder = shutil.copytree(ROOT / "examples/cargo", tmp_path / "app")
    command = [tool("cargo"), "build", "--release", "--target-dir=target"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    done = profgen("--binary", folder / "target/release/app", "--ps", os.devnull, "-o", "-")
    assert "no debug info" in done.stderr and "CARGO_PROFILE_RELEASE_DEBUG=1" in done.stderr
