"""`profgen show --pprof`, as Go's pprof reads it; and `--counts` with a binary."""

import json
import re
from collections import Counter

import pytest

from profgen import Profile
from profgen.cli.main import main
from profgen.views.analysis.names import readable
from tests.profiles import HOSTILE_NAMES, PROFILES, chain, with_names
from tests.support import TESTDATA, llvm, profgen, run, tool

CHAIN = TESTDATA / "broken-dwarf"
CHAIN_PROFILE, CHAIN_BINARY = CHAIN / "intact.lbr.llvm22.txt", CHAIN / "intact.bin"


@pytest.fixture
def export(tmp_path):
    def write(profile, *flags, name="app.pb.gz"):
        if isinstance(profile, str):
            (tmp_path / "text").write_text(profile)
            profile = tmp_path / "text"
        assert main(["show", *map(str, (profile, "--pprof", "-o", tmp_path / name, *flags))]) == 0
        return tmp_path / name

    return write


def pprof(*arguments):
    return run(tool("go"), "tool", "pprof", *arguments)


def top(*arguments):
    """The total, and each function's flat and cumulative samples."""
    text = pprof("-top", "-nodefraction=0", "-nodecount=0", *arguments)
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +(-?\d+) +\S+%  (.*)", text, re.M)
    total = int(re.search(r"of (\d+) total", text)[1])
    return total, {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


def check_totals(profile, exported):
    shown = json.loads(profgen("show", profile, "--json").stdout)
    total, functions = top(exported)
    assert total == shown["total_samples"]
    by_name = [(readable(row["function"]).short, row) for row in shown["functions"]]
    own, namesakes = Counter(), Counter(name for name, _ in by_name)
    for name, row in by_name:
        own[name] += row["self"]
        if namesakes[name] == 1 and row["cumulative"]:
            assert functions[name][1] == row["cumulative"]
    assert Counter({name: flat for name, (flat, _) in functions.items()}) == own


@pytest.mark.parametrize("kind", ["lines", "flat", "flat-probes", "nested"])
def test_totals_are_those_of_show(export, kind):
    check_totals(PROFILES / f"{kind}.extbinary", export(PROFILES / f"{kind}.extbinary"))


@pytest.mark.parametrize("name", ["cxx-pie", "cxx-probe-hybrid"])
def test_totals_stay_when_samples_are_shared_among_lines(export, corpus, tmp_path, name):
    binary, profile = ["--binary", corpus[name]["binary"]], tmp_path / "peer.prof"
    run(llvm("llvm-profgen"), *binary, "--perfscript", corpus[name]["perfscript"], "-o", profile)
    check_totals(profile, export(profile, *binary))


def test_list_has_samples_on_their_lines(export):
    text = "outer_fn:131:0\n 0: 1\n 2: 2\n 2.1: 2\n 4: middle_fn:30\n  1: 9\n"
    listed = pprof(
        "-list=outer_fn", f"-source_path={CHAIN}", export(text, "--binary", CHAIN_BINARY)
    )
    lines = re.findall(r"^ +([\d.]+) +(\d+) +(\d+):(.*)", listed, re.M)
    # outer_fn starts on line 16. Its own 101 samples go 1 to 4, and the odd one to the hotter line.
    assert [line[:3] for line in lines] == [
        ("20", "20", "16"),
        ("81", "81", "18"),
        (".", "30", "20"),
    ]
    assert "i < n; i++" in lines[1][3]


def test_diff_base(export):
    base = export("a:100:0\nb:50:0\n", name="old.pb.gz")
    _, functions = top(f"-diff_base={base}", export("a:70:0\nc:5:0\nb:50:0\n"))
    assert functions == {"a": (-30, -30), "c": (5, 5)}


def test_filters_and_full_names(export):
    text = "main:90:0\n 1: _Z3geti:60\nrare:1:0\n"
    found = top(export(text, "--min-share=5", "--full-names"))
    assert found == (91, {"get(int)": (60, 60), "main": (30, 90), "(pruned)": (1, 1)})


def test_names_stay_text(export, tmp_path):
    Profile(with_names([*HOSTILE_NAMES, "\udcff"])).write(tmp_path / "a.prof")
    assert set(top(export(tmp_path / "a.prof"))[1]) == {*HOSTILE_NAMES, "\\udcff", "main"}


def test_what_pprof_cannot_hold_is_refused(tmp_path, capsys):
    Profile(chain(30_000)).write(tmp_path / "deep")
    (tmp_path / "huge").write_text(f"a:{2**63}:0\n")
    for name, cause in ("deep", "prune the tree"), ("huge", "63 bits"):
        assert main(["show", str(tmp_path / name), "--pprof", "-o", str(tmp_path / "out")]) == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_counts_by_source_line():
    flags = "--counts", "--function=outer_fn", "--binary", CHAIN_BINARY, "--source-dir", CHAIN
    text = profgen("show", CHAIN_PROFILE, *flags).stdout
    assert re.search(r"chain\.c\nline  count  source\n", text)
    assert re.search(r"^ +18 +20 +for \(.*i < n; i\+\+", text, re.M)
    (function,) = json.loads(profgen("show", CHAIN_PROFILE, *flags, "--json").stdout)["functions"]
    counts = {line["line"]: line["count"] for line in function["lines"] if line["count"]}
    assert counts == {16: 5, 18: 20, 20: 20, 22: 5}


def test_the_binary_restores_hashed_names_everywhere(tmp_path, capsys):
    plain, hashed = str(CHAIN_PROFILE), str(tmp_path / "hashed")
    assert main(["merge", plain, "--use-md5", "-o", hashed]) == 0
    assert main(["show", hashed, "--function=middle"]) == 1
    assert "it has MD5 names, so give the whole mangled name" in capsys.readouterr().err

    def facts(profile, base):
        flags = "--json", "--tree", "--counts", "--function=middle", f"--binary={CHAIN_BINARY}"
        assert main(["show", profile, "--base", base, *flags]) == 0
        found = json.loads(capsys.readouterr().out)
        return [found[key] for key in ("functions", "callers", "callees", "changes")]

    assert facts(hashed, plain) == facts(hashed, hashed) == facts(plain, plain)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--pprof --json", "does not go with"),
        ("--pprof --folded", "choose one"),
        ("--binary app", "of use with --counts or --pprof"),
        ("--counts --source-dir .", "need --binary"),
    ],
)
def test_flags_that_do_not_go_together(flags, cause, capsys):
    assert main(["show", str(CHAIN_PROFILE), *flags.split()]) == 1
    assert cause in capsys.readouterr().err
