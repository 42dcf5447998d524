import os
import uuid
from contextlib import closing

import pytest

from doxa.store import open_database


@pytest.fixture
def db():
    """SQLite, or a fresh schema of the PostgreSQL that DOXA_TEST_POSTGRES names."""
    location = ":memory:"
    if url := os.environ.get("DOXA_TEST_POSTGRES"):
        import psycopg

        schema = "test_" + uuid.uuid4().hex
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        location = f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
    with closing(open_database(location)) as db:
        yield db
