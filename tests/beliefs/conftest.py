import pytest

from doxa import Memory


@pytest.fixture
def memory(location):
    with Memory(location) as memory:
        yield memory


@pytest.fixture
def beliefs(memory):
    return memory._space.beliefs
