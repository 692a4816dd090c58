import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import profgen
from profgen.base.arrays import rows
from profgen.cli.main import main
from profgen.model.counters import EMPTY_CONTEXT, Counters, CounterSum, Pairs, Stacks
from profgen.model.location import NO_LOCATION, location_of
from profgen.trace.saved.text import CountersParser, format_counters, key_text
from tests.samples import CHAIN, DEMO, calls_to, expected, text_of
from tests.support import TESTDATA

addresses = st.integers(0, 2**64 - 1)
entries = st.lists(st.tuples(st.integers(0, 2), addresses, addresses, st.integers(0, 2**40)))
names = st.text("abc_.$<", min_size=1)
callers = st.lists(
    st.tuples(names, st.builds(location_of, st.integers(0, 65535), st.integers(0, 99)))
)
line_keys = st.builds(lambda outer, leaf: (*outer, (leaf, NO_LOCATION)), callers, names)


def pairs(found):
    return Pairs.of(*np.array(found, np.uint64).reshape(-1, 4).T)


def by_key(counters, table):
    stacks = counters.contexts
    keys = [stacks.keys[c] or calls_to(stacks, c) for c in table.contexts.tolist()]
    return {(key, a, b): n for key, (a, b, n) in zip(keys, rows(table[1:]), strict=True)}


@given(st.data(), entries, entries, addresses, st.booleans(), st.binary(max_size=40))
def test_text_round_trip(data, ranges, branches, base, probes, build_id):
    key = st.lists(addresses).map(tuple) if probes else line_keys
    keys = data.draw(st.lists(key, min_size=3, max_size=3, unique=True))
    tables = pairs(ranges), pairs(branches)
    titles = [key_text(key, base, probes) for key in keys]
    lines = format_counters(titles, *tables, base, build_id.hex()).decode().split("\n")
    read = (parser := CountersParser("x", lines, base, probes)).parse()
    assert parser.build_ids == ([build_id.hex()] if build_id and (ranges or branches) else [])
    for table, back in zip(tables, read.tables, strict=False):
        assert by_key(read, back) == {(keys[c], a, b): n for c, a, b, n in rows(table)}


@st.composite
def counters(draw):
    links = []
    for call in draw(st.lists(st.integers(2, 4), max_size=6)):
        link = (draw(st.integers(EMPTY_CONTEXT, len(links) + 1)), call)
        links += [link] * (link not in links)
    small = st.integers(0, 2)
    row = st.tuples(st.integers(EMPTY_CONTEXT, len(links) + 1), small, small, small)
    stacks = Stacks.of(*np.array(links, np.uint64).reshape(-1, 2).T)
    return Counters(pairs(draw(st.lists(row))), contexts=stacks)


def added(*parts):
    total = CounterSum()
    for part in parts:
        total.add(part)
    return total.result()


@given(counters(), counters(), counters())
def test_addition_is_associative_and_commutative(a, b, c):
    wanted = {}
    for part in (a, b, c):
        for key, count in by_key(part, part.ranges).items():
            wanted[key] = wanted.get(key, 0) + count
    for total in (added(added(a, b), c), added(c, b, a)):
        assert by_key(total, total.ranges) == wanted


@pytest.mark.parametrize(
    "flags", [[], ["--use-offset=0"], ["--use-first-loadable-segment-as-base"]], ids=str
)
@pytest.mark.parametrize(
    ("trace", "result"), [("demo/perf", "demo/lines"), ("probes/perf-stacks", "probes/nested")]
)
def test_saved_and_read_back(tmp_path, trace, result, flags):
    saved, output = tmp_path / "saved", tmp_path / "output"
    common = [f"--binary={(TESTDATA / trace).parent}/app", "--format=text", *flags]
    assert not main(
        [*common, f"--ps={TESTDATA / trace}.txt.xz", "--skip-symbolization", f"-o={saved}"]
    )
    assert not main([*common, f"--up={saved}", f"-o={output}"])
    assert output.read_text() == expected(result)


@pytest.mark.parametrize("others", [[], [CHAIN]], ids=["one binary", "several"])
def test_a_section_of_another_build(tmp_path, caplog, others):
    own, old = (
        f"# binary {build} /srv/app\n" + expected("demo/line-counters") for build in ("-", "ab12")
    )
    (path := tmp_path / "saved").write_text(old + own)
    assert text_of(profgen.generate([DEMO, *others], path)) == expected("demo/lines")
    assert "saved: left out 1 other build(s)" in caplog.text
    path.write_text(old)
    with pytest.raises(profgen.ProfgenError, match=r"its build ID is \w+, not ab12"):
        profgen.generate([DEMO, *others], path)


def test_saved_counters_as_editors_leave_them(tmp_path):
    text = "\ufeff\n" + expected("demo/line-counters").replace("\n", " \r\n\r\n  ")
    (path := tmp_path / "saved").write_text(text)
    assert text_of(profgen.generate(DEMO, path)) == expected("demo/lines")


@pytest.mark.parametrize("binary", [DEMO, TESTDATA / "probes/app"], ids=["lines", "probes"])
@pytest.mark.parametrize("context", ["", "[]\n"])
@pytest.mark.parametrize("saved_range", ["ffff0-ffff8", "b50-b40"])
def test_counters_of_nothing_in_the_binary(tmp_path, binary, context, saved_range):
    (path := tmp_path / "saved").write_text(f"{context} 1\n {saved_range}:1\n 0\n")
    with pytest.raises(profgen.ProfgenError, match=r"saved: .*range"):
        profgen.generate(binary, unsymbolized_profile=path)


def test_impossible_ranges_are_left_out_with_a_warning(tmp_path, caplog):
    count, first, *rest = expected("demo/line-counters").splitlines()
    start, end = first.partition(":")[0].split("-")
    lines = [str(int(count) + 2), f"{end}-{start}:9", "ffff0-ffff8:9", first, *rest]
    (path := tmp_path / "saved").write_text("\n".join(lines))
    assert text_of(profgen.generate(DEMO, unsymbolized_profile=path)) == expected("demo/lines")
    assert "saved: left out 2 saved range(s)" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n10-20:1\n", "saved:3: expected START-END:COUNT.*the end of the file"),
        ("1\n10-20:1\n1\n10-20:1\n", "saved:4: expected FROM->TO:COUNT"),
        ("many\n", "saved:1: expected the number of"),
        ("[0x10]\n0\n0\n", "as no probes are used"),
        (f"1\n10-20:{2**60}\n0\n", "count below 2\\^48"),
    ],
    ids=range(5),
)
def test_damaged_counters(tmp_path, text, message):
    (path := tmp_path / "saved").write_text(text)
    with pytest.raises(profgen.ProfgenError, match=message):
        profgen.generate(DEMO, unsymbolized_profile=path)
