"""What every subcommand does with compressed files, used files, bad streams, and signals."""

import bz2
import gzip
import lzma
import os
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

import profgen
from profgen.base import zstd
from profgen.base.files import read_input, write_outputs
from profgen.cli.main import main
from tests.samples import CHAIN
from tests.support import PROFGEN, ROOT, run, tool

TRACE = CHAIN.with_suffix(".lbr.perfscript").read_bytes()
PROFILE = CHAIN.with_suffix(".lbr.llvm22.txt").read_text()
JOB = "--binary app --ps trace --format text"
OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.ZstdFile}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    shutil.copy(CHAIN, "app")
    (tmp_path / "trace").write_bytes(TRACE.replace(b"intact.bin", b"app"))
    (tmp_path / "profile").write_text(PROFILE)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def shell(line, before=""):
    command = f"{before}{shlex.join(PROFGEN)} {line}"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr, done.stderr
    assert "Exception ignored" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize("suffix", OPENERS)
def test_outputs_are_compressed_by_name_and_read_by_content(folder, suffix):
    assert main([*JOB.split(), f"-o=out{suffix}"]) == 0
    with OPENERS[suffix](f"out{suffix}") as file:
        assert file.read().decode() == PROFILE
    profgen.load(f"out{suffix}").write(f"again{suffix}", "text")
    assert contents(folder)[f"again{suffix}"] == contents(folder)[f"out{suffix}"]
    for name in ("bare", "other.gz", "other.xz"):
        shutil.copy(f"out{suffix}", name)
        assert read_input(name).decode() == PROFILE
    os.rename("profile", f"plain{suffix}")
    assert read_input(f"plain{suffix}").decode() == PROFILE


def test_a_name_that_starts_like_bzip2(folder):
    (folder / "profile").write_text("BZh1:10:1\n 1: 10\n")
    assert profgen.load("profile").contexts.total == 10


@pytest.mark.parametrize("suffix", OPENERS)
def test_damaged_compressed_data_is_one_bad_input(folder, capfd, suffix):
    with OPENERS[suffix]("packed", "wb") as file:
        file.write(read_input("trace"))
    packed = (folder / "packed").read_bytes()
    (folder / "bad").write_bytes(packed[:10] + b"\xff" * 8 + packed[18:])
    (folder / "cut").write_bytes(packed[:-12])
    for name in ("bad", "cut"):
        assert main(["show", name]) == 1
        assert f"{name}: damaged compressed data" in capfd.readouterr().err
    assert main(f"{JOB} --ps bad,cut --jobs 2 --failure-mode warn -o -".split()) == 0
    output, messages = capfd.readouterr()
    assert (output, messages.count("damaged compressed data")) == (PROFILE, 2)


@pytest.mark.parametrize(
    "line",
    [
        f"{JOB} -o link",
        f"{JOB} -o file://trace",
        f"{JOB} -o out --run-summary out",
        f"{JOB} -o out --run-summary app",
        f"{JOB} --dwp other -o other",
        f"{JOB} --dwp other -o out --run-summary other",
        f"{JOB} --data-access-perftrace other -o other",
        "--binary app --input-files list -o list",
        "--binary app --input-files list -o trace",
        "--binary app --input-files list -o out --run-summary list",
        "--binary app --llvm-sample-profile profile -o profile",
        "--binary app --up other --skip-symbolization -o out --run-summary other",
        "--binary app --ps zip://trace::archive -o archive",
        "@words -o words",
        "merge --input-files profiles -o profiles",
        "show file://profile -o profile",
        "report profile --binary app -o app",
        "overlap profile other -o other",
        "record -o app -- ./app",
        "record -o script -- ./script",
        "record -o other -- cat other",
        "record -o other -- dd if=other",
        "record -o app -- sh -c ./app;true",
    ],
)
def test_no_output_replaces_a_file_of_the_run(folder, capfd, line):
    texts = {"other": PROFILE, "list": "trace", "profiles": "profile", "words": JOB, "script": ""}
    for name, text in texts.items():
        (folder / name).write_text(text)
    os.symlink("trace", "link")
    with zipfile.ZipFile("archive", "w") as archive:
        archive.write("trace")
    before = contents(folder)
    assert main(line.split()) == 1
    assert "this run uses it for something else" in capfd.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize(
    "line",
    [
        "--binary app --ps - -o trace < trace",
        "show /dev/stdin -o profile < profile",
        "record -o trace -- cat < trace",
        f"{JOB} -o - >> trace",
    ],
)
def test_nor_one_behind_a_standard_stream(folder, line):
    before = contents(folder)
    assert "this run uses it for something else" in shell(line).stderr
    assert contents(folder) == before


def test_nor_a_file_that_the_run_found_itself(folder, capfd):
    run(tool("objcopy"), "--only-keep-debug", "app", "debug")
    run(tool("objcopy"), "--strip-debug", "--add-gnu-debuglink=debug", "app")
    before = contents(folder)
    assert main(f"{JOB} -o debug".split()) == 1
    assert "debug: this run uses it" in capfd.readouterr().err
    profile = profgen.generate("app", "trace")
    for name in ("app", "debug", "trace"):
        with pytest.raises(profgen.ProfgenError, match="this run uses it"):
            profile.write(name)
    assert contents(folder) == before


def test_a_total_may_replace_one_of_its_inputs(folder):
    assert main(["merge", "profile", "profile", "-o", "profile"]) == 0
    (folder / "once").write_text(PROFILE)
    assert profgen.load("profile").contexts.total == 2 * profgen.load("once").contexts.total
    assert main(f"{JOB} --skip-symbolization -o total".split()) == 0
    assert main(f"{JOB} --skip-symbolization --up total -o total".split()) == 0


@pytest.mark.parametrize(
    "streams", [">&- 2>&- <&-", ">/dev/full 2>/dev/full", ">/dev/full", "| true"]
)
def test_remarks_that_cannot_be_printed_do_not_cost_the_profile(folder, streams):
    done = shell(f"{JOB} --show-mmap-events --show-density -o out {streams}")
    assert done.returncode == 0
    assert (folder / "out").read_text() == PROFILE
    assert done.stderr.count("cannot print to standard output") == (streams == ">/dev/full")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{JOB} -o - >&-", "-: cannot write: standard output is closed"),
        ("show profile >/dev/full", "-: cannot write: No space left"),
        ("--help >/dev/full", "-: cannot write: No space left"),
        ("merge - -o out <&-", "-: standard input is closed"),
        ("show /dev/stdin <&-", "/dev/stdin: standard input is closed"),
    ],
)
def test_a_result_that_cannot_be_printed_is_an_error(line, message):
    done = shell(line)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_result_that_is_printed_in_part_is_an_error(folder, unbuffered):
    (folder / "long").write_text("".join(f"f{n}:1:1\n 1: 1\n" for n in range(10_000)))
    limits = f"ulimit -f 1; export PYTHONUNBUFFERED={unbuffered}; "
    done = shell("merge long --text -o - >out", before=limits)
    assert done.returncode == 1
    assert "-: cannot write: File too large" in done.stderr


def test_messages_never_go_to_the_output():
    assert shell(f"{JOB} -o - --show-density 2>&-").stdout == PROFILE


def test_out_of_memory(folder):
    (folder / "bomb").write_bytes(gzip.compress(bytes(1 << 24)) * 256)
    done = shell("merge bomb -o out", before="ulimit -d 200000; ")
    assert (done.returncode, done.stderr[:30]) == (1, "profgen: error: out of memory;")


def test_a_library_that_cannot_be_loaded_is_not_blamed_on_the_input(folder):
    (folder / "capstone" / "lib").mkdir(parents=True)  # `python -m` finds this package first
    (folder / "capstone" / "__init__.py").touch()
    (folder / "capstone" / "lib" / "libcapstone.so").touch()
    done = shell(f"{JOB} -o out")
    assert (done.returncode, done.stderr[:35]) == (1, "profgen: error: the system refused:")
    assert "libcapstone.so" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_partial_file(folder, number):
    program = f"""
import signal
from profgen.base.files import open_output
signal.signal({number:d}, signal.SIG_DFL)
with open_output("profile") as stream:
    stream.write(b"half")
    signal.raise_signal({number:d})
"""
    before = contents(folder)
    assert subprocess.run([sys.executable, "-c", program]).returncode == -number
    assert contents(folder) == before


def test_several_outputs_are_written_together_or_not_at_all(folder):
    before = contents(folder)
    with pytest.raises(profgen.ProfgenError, match="No space left"):
        write_outputs({"profile": b"new", "/dev/full": b"new"})
    assert contents(folder) == before
