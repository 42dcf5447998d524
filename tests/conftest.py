import os

import pytest


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("DOXA_") and not name.startswith("DOXA_TEST_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    from tests.rig.postgres import Postgres, find_programs

    if (programs := find_programs()) is None:
        assert not os.environ.get("CI"), "tests/install-services.sh did not install PostgreSQL"
        pytest.skip("PostgreSQL is not installed: run tests/install-services.sh")
    server = Postgres(programs)
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty store, on each database in turn."""
    return str(tmp_path / "data") if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
