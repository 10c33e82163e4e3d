import pytest

from pcloud.cli import main


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    """Run a command, check its exit code, and return what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        found, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
