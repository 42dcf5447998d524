import platformdirs
import pytest

from doxa.projects import user_folder


@pytest.mark.parametrize("kind", ["config", "data", "state"])
@pytest.mark.parametrize("home", ["/home/ada", "/home/ada/", "", None])
@pytest.mark.parametrize("chosen", ["/srv/ada", "relative", " ", "", None])
def test_users_folders_are_those_of_platformdirs(monkeypatch, kind, home, chosen):
    for name, value in (("HOME", home), (f"XDG_{kind.upper()}_HOME", chosen)):
        monkeypatch.delenv(name, raising=False)
        if value is not None:
            monkeypatch.setenv(name, value)

    assert user_folder(kind) == getattr(platformdirs, f"user_{kind}_path")("doxa", appauthor=False)
