import gc
import os
from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.rig.agent import PROTOCOLS
from tests.rig.provider import Provider
from tests.rig.proxies import in_process

CROSSED = ("protocol", "stream", "location")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that crosses its cases with protocols, streaming or databases, `make test` runs each case and each of
    those at least once. The other combinations are marked as slow."""
    runs = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and not item.get_closest_marker("slow"):
            runs[item.path, item.originalname].append(item)
    for combinations in runs.values():
        is_costly = combinations[0].get_closest_marker("costly")
        wanted = set().union(*map(choices, combinations[:1] if is_costly else combinations))
        while wanted:
            fullest = max(combinations, key=lambda item: len(choices(item) & wanted))
            wanted -= choices(fullest)
            combinations.remove(fullest)
        for item in combinations:
            item.add_marker(pytest.mark.slow)
    # The collector need not walk all that was imported, again and again.
    gc.freeze()


def choices(item):
    given = {name: repr(value) for name, value in item.callspec.params.items()}
    return {(name, given.pop(name)) for name in CROSSED if name in given} | {tuple(given.items())}


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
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
    if request.param == "sqlite":
        yield str(tmp_path / "data")
    else:
        server = request.getfixturevalue("postgres")
        url = server.new_database()
        yield url
        server.drop_database(url)


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def provider():
    with Provider(window=8192) as provider:
        yield provider


@pytest.fixture
def start(provider, tmp_path):
    """Starts a proxy before the provider, on the test's data folder."""
    with ExitStack() as stack:

        def start(**settings):
            defaults = {"data": tmp_path / "data", "window": provider.window}
            return stack.enter_context(in_process(provider.url, **defaults | settings))

        yield start


@pytest.fixture
def proxy(start):
    return start()
