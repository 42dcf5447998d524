import pytest

from doxa import Memory
from doxa.store import vectors

TEXTS = ["My dog chewed the sofa.", "The invoice is due on Friday.", "We hiked up the mountain.", "Rain all week."]


@pytest.mark.parametrize("in_server", [True, False], ids=["pgvector", "without"])
def test_postgres_finds_by_meaning_and_forgets_the_vector(in_server, postgres):
    with Memory(postgres.new_database()) as memory:
        db = memory._space.db
        with db.write("default") as tx:
            if not vectors.has_pgvector(tx) and in_server:
                pytest.skip("this PostgreSQL has no pgvector")
            if not in_server:
                tx.execute("ALTER TABLE vectors DROP COLUMN IF EXISTS embedding")
        ids = [memory.record(text) for text in TEXTS]

        assert memory.recall("puppy ruined furniture")[0].id == ids[0]
        assert (memory._space.index._vectors._size == 0) == in_server
        memory.forget(ids[0])
        with db.read() as tx:
            assert tx.all("SELECT COUNT(*) FROM vectors") == [(3,)]
