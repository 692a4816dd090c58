"""The HTML report, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from profgen import Profile
from profgen.cli.main import main
from tests.profiles import HOSTILE_NAMES, PROFILES, chain, profile_of, with_names
from tests.support import TESTDATA, TOOLS, llvm, run, tool

CHAIN = TESTDATA / "broken-dwarf"
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    program = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def report(browser, tmp_path):
    """Opens a report. Any console message, script error or request fails the test."""
    page, trouble = browser.new_page(), []
    path = tmp_path / "report.html"
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(profile, *flags):
        if isinstance(profile, Profile):
            profile.write(tmp_path / "app.prof")
            profile = tmp_path / "app.prof"
        assert main(["report", *map(str, (profile, "-o", path, *flags))]) == 0
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not trouble


def names_in_table(page):
    return page.locator("#functions td.name").all_inner_texts()


def source_counts(page):
    rows = page.locator(".source tr").all_inner_texts()
    return {int(line): count for count, line, _ in (row.split("\t") for row in rows) if count}


def test_zoom_search_and_sort(report):
    page = report(CHAIN / "intact.lbr.llvm22.txt")
    chart = page.locator("#chart").bounding_box()["width"]
    middle = page.locator(".cell", has_text="middle_fn")
    assert middle.bounding_box()["width"] == pytest.approx(chart * 640 / 970, abs=1)

    middle.click()
    assert middle.bounding_box()["width"] == pytest.approx(chart, abs=1)
    assert page.locator(".cell").all_inner_texts() == ["middle_fn", "inner_fn"]
    expect(page.locator("#details h2")).to_have_text("middle_fn")
    page.keyboard.press("Escape")
    assert page.locator(".cell").count() == 4

    page.fill("#search", "/^(mid|inn)/")
    assert page.locator(".cell.match").all_inner_texts() == ["middle_fn", "inner_fn"]
    expect(page.locator("#matches")).to_have_text("2 functions, 66.0% of samples")
    page.fill("#search", "/(/")
    assert not names_in_table(page)

    page.fill("#search", "")
    assert names_in_table(page) == ["inner_fn", "outer_fn", "middle_fn", "_start"]
    page.locator("#functions th", has_text="Cumulative").click()
    assert names_in_table(page) == ["outer_fn", "middle_fn", "inner_fn", "_start"]


def test_names_stay_text(report):
    names = [*HOSTILE_NAMES, "[bold]x", "__proto__"]
    page = report(Profile(with_names(names)), "--title", "</title><img src=x>$style")
    assert set(names) < set(names_in_table(page))
    page.locator(".cell", has_text="</script>").first.hover()
    expect(page.locator("#tooltip")).to_contain_text("</script><img src=x>")
    assert page.title() == "</title><img src=x>$style"
    assert not page.locator("img").count()


def test_source_lines(report):
    flags = ["--binary", CHAIN / "intact.bin", "--source-dir", CHAIN]
    page = report(CHAIN / "intact.lbr.llvm22.txt", *flags)
    assert source_counts(page) == {6: "20", 7: "20"}
    page.locator("#functions td", has_text="outer_fn").click()
    assert source_counts(page) == {16: "5", 18: "20", 20: "20", 22: "5"}
    expect(page.locator(".source tr", has_text="i < n; i++")).to_contain_text("18")


@pytest.mark.parametrize(("name", "flags"), [("c-probe-hybrid", []), ("c-pie", ["--use-md5"])])
def test_source_lines_from_probes_and_from_hashes(report, corpus, tmp_path, name, flags):
    case, profile = corpus[name], tmp_path / "peer.prof"
    binary = ["--binary", case["binary"]]
    run(llvm("llvm-profgen"), *binary, "--perfscript", case["perfscript"], "-o", profile, *flags)
    page = report(profile, *binary, "--source-dir", TOOLS)
    page.fill("#search", "/^push$/")
    lines = (TOOLS / "programs" / "c" / "machine.c").read_text().splitlines()
    start = next(number for number, line in enumerate(lines, 1) if "void push(" in line)
    counted = set(source_counts(page))
    assert counted
    assert counted <= set(range(start, lines.index("}", start) + 2))


def test_missing_sources_are_said_to_be(report, capsys):
    page = report(CHAIN / "intact.lbr.llvm22.txt", "--binary", CHAIN / "intact.bin")
    assert "no source for 4 of the 4 hottest functions" in capsys.readouterr().err
    expect(page.locator("#details")).to_contain_text("The file was not found")


def test_what_grew_and_shrank(report, tmp_path):
    (tmp_path / "old.prof").write_text("a:100:0\nb:600:0\nold:300:0\n")
    page = report(profile_of("a:5:0\nb:4:0\nfresh:1:0\n"), "--base", tmp_path / "old.prof")
    grew, shrank = (page.locator(f"#{part} .pick").all_inner_texts() for part in ("grew", "shrank"))
    assert [row.split() for row in grew] == [
        ["+40.00%", "10.0%", "50.0%", "a"],
        ["+10.00%", "new", "10.0%", "fresh"],
    ]
    assert [row.split()[-2:] for row in shrank] == [["gone", "old"], ["40.0%", "b"]]
    page.locator("#shrank .pick").first.click()
    expect(page.locator("#details h2")).to_have_text("old")


def test_a_very_deep_profile(report):
    page = report(Profile(chain(20_000)))
    assert page.locator(".cell").count() == 100
    page.locator(".cell").last.click()
    page.fill("#search", "f3")
    expect(page.locator("#matches")).to_have_text("1 function, 100.0% of samples")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lines.text", "--binary", CHAIN / "intact.bin"], "none of the profile's functions"),
        (["probes.text", "--binary", CHAIN / "intact.bin"], "no pseudo probes"),
        (["lines.text", "--binary", "lines.text"], "ELF"),
        (["lines.text", "--source-dir", "."], "give the binary"),
        (["lines.text", "--base", "make.sh"], "make.sh: line 5"),
    ],
)
def test_mistakes_leave_the_output(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(PROFILES)
    (tmp_path / "out").write_text("old")
    assert main(["report", *map(str, arguments), "-o", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "out").read_text() == "old"
