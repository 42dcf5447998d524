import pytest

from tests.rig.provider import Provider


@pytest.fixture
def provider():
    with Provider(window=4096) as provider:
        yield provider
