import pytest

from doxa import Memory


@pytest.fixture
def memory():
    """The store keeps the log as bytes, so only the tests of the log run on each database."""
    with Memory(":memory:") as memory:
        yield memory


@pytest.fixture
def beliefs(memory):
    return memory._space.beliefs
