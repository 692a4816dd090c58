from types import SimpleNamespace

import pytest

from profgen.cli.main import main


@pytest.fixture
def merge(tmp_path, capsys):
    """Runs `profgen merge` in this process. The output is text, unless a flag says otherwise."""

    def run(*arguments):
        output = tmp_path / "merged"
        output.unlink(missing_ok=True)
        status = main(["merge", "--text", "-o", str(output), *map(str, arguments)])
        assert output.exists() == (status == 0)
        text = output.read_text(errors="replace") if status == 0 else None
        return SimpleNamespace(status=status, text=text, path=output, err=capsys.readouterr().err)

    return run


@pytest.fixture
def save(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write
