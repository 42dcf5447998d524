from contextlib import closing

from doxa.store import blocks, erasure, open_database, threads


def test_text_that_is_forgotten_before_it_arrives_has_an_id_and_no_thread(location):
    with closing(open_database(location)) as db, db.write("shop") as tx:
        erasure.put_blanks(tx, "shop", {b"origin": "#k3f9a2"})

        assert blocks.owners(tx, "shop", ["#k3f9a2"]) == {"#k3f9a2": (b"origin", True)}
        assert threads.latest(tx, "shop") == []
