from contextlib import ExitStack

import pytest

from tests.rig.agent import PROTOCOLS
from tests.rig.provider import Provider
from tests.rig.proxies import in_process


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
