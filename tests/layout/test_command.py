"""The inputs that the layouts take, their files, and their errors."""

import json
import os

import pytest

import profgen
from profgen.cli.main import main
from tests.layout.builds import laid_out
from tests.samples import DEMO, Sample, maps_and_samples, script
from tests.support import TESTDATA, llvm, run

TRACE, STACKS = (TESTDATA / f"demo/{name}.txt.xz" for name in ("perf", "perf-stacks"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def refusal(capfd, *arguments):
    before = sorted(os.listdir())
    assert main(list(map(str, arguments))) == 1
    assert sorted(os.listdir()) == before
    return capfd.readouterr().err


def test_the_command_writes_what_the_library_does(calculator, folder):
    app, recording = calculator.binary, calculator.perfdata
    flags = [f"--binary={app}", f"--pd={recording}", "--format=propeller", "--run-summary=summary"]
    assert main([*flags, "-o=app"]) == 0
    written = [(folder / f"app_{tool}_profile.txt").read_text() for tool in ("cc", "ld")]
    assert written == laid_out(folder, app, "propeller", perfdata=recording)
    summary = json.loads((folder / "summary").read_text())
    assert summary == profgen.lay_out(app, recording, format="bolt").run_summary
    assert summary["used"] > 1000


def test_both_files_or_neither(calculator, folder, capfd):
    flags = ["--binary", calculator.binary, "--pd", calculator.perfdata, "--format=propeller"]
    assert "writes two files" in refusal(capfd, *flags, "-o=-")
    (folder / "app_cc_profile.txt").write_text("old")
    os.symlink("/dev/full", "app_ld_profile.txt")
    assert "app_ld_profile.txt: cannot write" in refusal(capfd, *flags, "-o=app")
    assert (folder / "app_cc_profile.txt").read_text() == "old"


def test_no_dwarf_is_needed(folder):
    run(llvm("llvm-strip"), "--strip-debug", DEMO, "-o", "app")
    for format in ("bolt", "symbol-order"):
        expected = laid_out(folder, DEMO, format, perfscript=TRACE)
        assert laid_out(folder, "app", format, perfscript=TRACE) == expected


def test_a_binary_without_the_map(capfd):
    message = refusal(capfd, "--binary", DEMO, "--ps", TRACE, "--format=propeller", "-o=app")
    assert "-fbasic-block-address-map" in message


def test_timer_samples_where_branches_are_needed(folder, capfd):
    maps, samples = maps_and_samples()
    (folder / "timer").write_text(script(maps + [Sample((), address=s.ip) for s in samples]))
    message = refusal(capfd, "--binary", DEMO, "--ps=timer", "--format=bolt", "-o=app")
    assert "timer: the samples have no branches" in message
    assert "perf record -b" in message


def test_no_samples(folder, capfd):
    (folder / "idle").write_text(script(maps_and_samples()[0]))
    flags = ["--binary", str(DEMO), "--ps=idle", "--format=symbol-order", "-o=app"]
    assert "idle: no samples" in refusal(capfd, *flags)
    assert main([*flags, "--allow-empty"]) == 0
    assert (folder / "app").read_text() == ""


@pytest.mark.parametrize("flags", [[], ["--use-dwarf-correlation"], ["--ignore-stack-samples"]])
def test_saved_counters_with_and_without_contexts(folder, flags):
    saving = [f"--binary={DEMO}", f"--ps={STACKS}", "--skip-symbolization", "-o=saved"]
    assert main([*saving, *flags]) == 0
    reading = [f"--binary={DEMO}", "--up=saved", "--format=symbol-order", "-o=order"]
    assert main([*reading, *flags]) == 0
    (direct,) = laid_out(folder, DEMO, "symbol-order", perfscript=STACKS)
    assert set(direct.split()[:5]) < set((folder / "order").read_text().split())
