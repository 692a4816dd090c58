"""Opens reports in Chromium."""

import pytest

from profgen import Profile
from profgen.cli.main import main
from tests.support import tool

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def report(browser, tmp_path):
    """Opens a report. Any console message, script error or request fails the test."""
    page, trouble = browser.new_page(), []
    path = tmp_path / "report.html"
    page.set_default_timeout(20_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    own = path.as_uri()
    page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))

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
