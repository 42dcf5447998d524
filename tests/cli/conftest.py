import pytest
from click.testing import CliRunner

from doxa.cli.commands import doxa
from tests.rig.hooked import Hooked


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A checkout as the working folder, for a user with a new home."""
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("CODEX_HOME", "CLAUDE_PROJECT_DIR", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DOXA_EMBEDDINGS", "off")
    (tmp_path / "home").mkdir()
    (tmp_path / "shop/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def command(project):
    return lambda *arguments, **options: CliRunner().invoke(doxa, arguments, catch_exceptions=False, **options)


@pytest.fixture
def hooked(command, project):
    return Hooked(command, project)
