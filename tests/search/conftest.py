from contextlib import closing

import pytest

from doxa.store import open_database


@pytest.fixture
def db(location):
    with closing(open_database(location)) as db:
        yield db
