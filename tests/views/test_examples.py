"""The example notebook, and the examples in the pages about existing profiles."""

import re
import shlex

import nbformat
import pytest
from nbclient import NotebookClient

from profgen.cli.main import main
from tests.support import ROOT, TESTDATA

DOCS = ROOT / "docs"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder to write in, where the examples find their inputs."""
    (tmp_path / "testdata").symlink_to(TESTDATA)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_notebook_runs_and_draws():
    notebook = nbformat.read(DOCS / "example.ipynb", as_version=4)
    NotebookClient(notebook, timeout=120).execute(cwd=str(DOCS))
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    pages = [data.get("text/html", "") for data in shown]
    assert any("<details" in page for page in pages)
    assert not any("no rows" in page for page in pages)
    assert any("application/vnd.plotly.v1+json" in data for data in shown)


@pytest.mark.parametrize(
    ("name", "last_output"),
    [("library", "contexts.graphml"), ("exploring", "report.html"), ("merging", "app.proftext")],
)
def test_the_commands_and_programs_of_a_page(checkout, name, last_output):
    page = (DOCS / f"{name}.md").read_text().replace("\\\n", "")
    for command in re.findall(r"^    profgen (.*)", page, re.MULTILINE):
        assert main(shlex.split(command)) == 0
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert (checkout / last_output).stat().st_size
