import pytest

from doxa import Memory


@pytest.fixture
def memory():
    with Memory(":memory:") as memory:
        yield memory


@pytest.fixture
def beliefs(memory):
    return memory._space.beliefs
