"""Each flag of `llvm-profdata show`, against LLVM's text."""

import os
import pty
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from profgen.cli.main import main as profgen_main
from profgen.cli.profdata.main import main
from tests.instr.cases import DAMAGED, GOOD, INDEXED
from tests.llvm_flags.comparison import Tool
from tests.profiles import KINDS, chain, plain_names, profiles, with_names
from tests.support import PROFDATA, llvm
from writers.sample.formats import encode

SHOW = Tool("llvm-profdata show", main)

LISTED, LINES = "base.ir --all-functions", "--sample lines.extbinary"
DEBUG_INFO = "--debug-info=debug-info.debug"
EVERYTHING = (
    "--all-functions --counts --ic-targets --memop-sizes --show-vtables --detailed-summary "
    "--hot-func-list --topn=3 --binary-ids --temporal-profile-traces --profile-version"
)

CASES = [
    "base.ir -o=out",
    "base.ir --output=out",
    "lines.text --sample",
    "base.ir --sample --instr",
    LISTED,
    "base.fe --function=f1",
    "base.fe --function=absent",
    f"{LISTED} --counts",
    "base.fe --all-functions --counts",
    f"{LISTED} --ic-targets",
    f"{LISTED} --memop-sizes",
    f"{LISTED} --show-vtables",
    "base.profdata --function=f2 --ic-targets --show-vtables --memop-sizes",
    "base.ir --covered",
    "marked --covered",
    "clang22-shlib.profraw --covered",
    "base.cs --covered --showcs",
    f"llvm22-ir+csir.profdata {EVERYTHING} --showcs",
    f"marked {EVERYTHING}",
    f"{LISTED} --text",
    "base.fe --function=f1 --text",
    "clang22-mcdc.profraw --all-functions --text",
    "llvm22-ir+csir.profdata --all-functions --text --showcs",
    "base.ir --topn=7",
    "base.ir --topn=700",
    f"base.ir {EVERYTHING} --value-cutoff=9",
    f"base.ir {EVERYTHING} --value-cutoff=9 --list-below-cutoff",
    "marked --all-functions --value-cutoff=6 --list-below-cutoff",
    "base.ir --hot-func-list",
    "base.ir --detailed-summary",
    "base.ir --detailed-summary --detailed-summary-cutoffs=999999,0,333333,1000000",
    "base.ir --hot-func-list --detailed-summary-cutoffs=999999 --detailed-summary-cutoffs=990000",
    "clang22-shlib.profraw --binary-ids",
    "llvm12-ir.profdata --binary-ids",
    "base.ir --profile-version",
    "llvm14-ir.profdata --profile-version",
    "few-traces --temporal-profile-traces",
    "base.ir --json",
    "memory.profdata --memory",
    "memory.raw --memory --profiled-binary=app",
    "base.ir --show-format=yaml",
    f"{LINES} --json",
    f"{LINES} --show-format=json",
    f"{LINES} --show-format=json --show-format=text",
    f"{LINES} --function=main --json",
    f"{LINES} --function=main",
    f"{LINES} --function=mai",
    f"{LINES} --function=main --all-functions",
    "--sample lines.md5 --function=main",
    f"{LINES} --show-prof-sym-list",
    f"{LINES} --topn=3",
    "--sample base.lines --hot-func-list",
    "--sample base.contexts --hot-func-list",
    "--sample lines.binary --detailed-summary",
    "--sample by-context --detailed-summary",
    *(f"--sample {kind}.text --detailed-summary" for kind in KINDS),
    *(f"--sample {kind}.extbinary --show-sec-info-only" for kind in KINDS),
    *(f"--sample {name} --show-sec-info-only" for name in ("lines.split", "lines.compressed")),
    "--sample partial --show-sec-info-only",
    DEBUG_INFO,
    f"{DEBUG_INFO} --show-format=yaml",
    f"{DEBUG_INFO} --show-format=json",
    f"{DEBUG_INFO} --detailed-summary",
    f"{DEBUG_INFO} --show-prof-sym-list",
]
WITHOUT_EFFECT = ["base.ir --print-options", "base.ir --print-all-options", "base.fe --showcs"]
WITHOUT_EFFECT += [f"{DEBUG_INFO} --max-debug-info-correlation-warnings=1"]
# LLVM 22 reads only its own raw version. The others are tested as inputs of `merge`.
COMPILED = [*sorted(GOOD.glob("clang22-*")), *sorted(INDEXED.iterdir())]
ODD_NAMES = ['"\\b\b\f\n\t\r\x7f', "\udce2\udc82!"]

pytestmark = pytest.mark.usefixtures("among_profiles")


@pytest.mark.parametrize("case", CASES + WITHOUT_EFFECT)
def test_same_text(capfd, case):
    SHOW.compare(case, capfd, has_effect=case in CASES)


@pytest.mark.parametrize("path", COMPILED, ids=lambda path: path.name)
def test_everything_in_a_compilers_profile(capfd, path):
    words = [path.name, *EVERYTHING.split()]
    if path.name == "clang22-shlib.profraw":  # LLVM ranks garbage for the first module's names
        words += "--topn=0", "--hot-func-list=0"
    assert SHOW.ours(words, capfd).printed == SHOW.theirs(words).printed != ""


@settings(max_examples=20)
@example(profile=with_names(ODD_NAMES))
@given(profile=profiles(plain_names | st.sampled_from(ODD_NAMES)))
def test_any_sample_profile(tmp_path_factory, profile):
    path, output = (tmp_path_factory.getbasetemp() / name for name in ("any.prof", "any.shown"))
    path.write_bytes(encode(profile, "extbinary", vtables=True))
    for format in "text", "json":
        words = ["show", "--sample", f"--show-format={format}", str(path)]
        assert main([*words, "-o", str(output)]) == 0
        assert output.read_bytes() == subprocess.check_output([llvm("llvm-profdata"), *words])


def test_the_content_tells_the_kind(capfd):
    assert SHOW.ours(["flat.text"], capfd) == SHOW.theirs(["--sample", "flat.text"])


def test_a_context_can_be_chosen(capfd):
    everything = SHOW.theirs(["--sample", "base.contexts"]).printed
    record = "Function: " + everything.split("Function: ")[3]
    context = record.split(": ")[1]
    assert " @ " in context
    assert SHOW.ours(["base.contexts", "--function", context], capfd).printed == record


def test_no_symbol_list_is_an_empty_one(capfd):
    shown = SHOW.ours(["lines.text", "--show-prof-sym-list"], capfd).printed
    assert shown.endswith("\n======== Dump profile symbol list ========\n")


def test_a_flag_of_the_other_kind_is_warned_of(capfd):
    outcome = SHOW.ours(["lines.text", "--covered", "--value-cutoff=0"], capfd)
    assert "ignored for sample profiles: --covered, --value-cutoff" in outcome.messages


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("lines.text --show-sec-info-only", "lines.text: only extbinary has sections"),
        ("--counts", "name a profile"),
        ("--debug-info=base.ir", "base.ir: "),
        ("base.ir --covered --text", "choose one of"),
        ("base.ir --hot-func-list --detailed-summary-cutoffs=5", "needs a cutoff of 990000"),
        ("base.ir --detailed-summary-cutoffs=5,1000001", "1000001 is over"),
        ("base.ir -o base.ir", "base.ir"),
        (f"{DAMAGED}/empty.profraw", "the file is empty"),
        (f"{DAMAGED}/v10-cut-in-second-profile.profraw --all-functions", "truncated"),
    ],
)
def test_errors(capfd, case, message):
    outcome = SHOW.ours(case.split(), capfd)
    assert (outcome.succeeded, outcome.printed) == (False, "")
    assert message in outcome.messages


def test_the_depth_is_limited(tmp_path, capfd):
    (path := tmp_path / "deep").write_bytes(encode(chain(20_000), "extbinary"))
    assert "at most 1000 levels" in SHOW.ours([str(path)], capfd).messages


def test_a_terminal_gets_no_control_characters(tmp_path):
    (path := tmp_path / "escape").write_bytes(b"f\x1b[2J\n1\n1\n5\n")
    screen, terminal = pty.openpty()
    subprocess.run([*PROFDATA, "show", "--covered", path], stdout=terminal, check=True)
    assert os.read(screen, 100) == b"f\\x1b[2J\r\n"
    list(map(os.close, (screen, terminal)))


@pytest.mark.parametrize("case", [f"base.ir {EVERYTHING}", f"{LINES} --hot-func-list --topn=2"])
def test_profgen_show_takes_llvms_flags(capfd, case):
    assert profgen_main(["show", *case.split()]) == 0
    assert capfd.readouterr().out == SHOW.theirs(case.split()).printed
    assert profgen_main(["show", *case.split(), "--tree"]) == 1
    assert "prints LLVM's layout, which has no --tree" in capfd.readouterr().err
