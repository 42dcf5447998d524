-- Who wrote a block, and the git branch that was checked out. `upgrade.py` fills in the authors of older blocks.
ALTER TABLE blocks ADD COLUMN author TEXT NOT NULL DEFAULT '';
ALTER TABLE blocks ADD COLUMN branch TEXT NOT NULL DEFAULT '';

-- One conversation. `session` is the client's id for it, and `parent` the session that started it.
-- `tip` is its last message, `last` its newest block, and `drawn` the block up to which its turns are drawn.
-- `is_owed` is set from a compaction until a hook has had the chance to say what that lost.
CREATE TABLE threads (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    client TEXT NOT NULL DEFAULT '',
    session TEXT NOT NULL DEFAULT '',
    parent TEXT NOT NULL DEFAULT '',
    origin TEXT,
    folder TEXT NOT NULL DEFAULT '',
    branch TEXT NOT NULL DEFAULT '',
    title TEXT NOT NULL DEFAULT '',
    tip BLOB,
    started DOUBLE PRECISION NOT NULL DEFAULT 0,
    at DOUBLE PRECISION NOT NULL,
    closed DOUBLE PRECISION NOT NULL DEFAULT 0,
    last BIGINT NOT NULL DEFAULT 0,
    drawn BIGINT NOT NULL DEFAULT 0,
    is_owed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (space, thread)
);
CREATE INDEX threads_by_session ON threads (space, session) WHERE session <> '';
CREATE INDEX threads_by_time ON threads (space, at);
CREATE INDEX threads_to_draw ON threads (space) WHERE drawn < last;

-- How far a transcript is archived: up to this position, whose record has this fingerprint and follows this node.
CREATE TABLE bookmarks (
    space TEXT NOT NULL,
    source BLOB NOT NULL,
    position BIGINT NOT NULL,
    thread TEXT NOT NULL,
    node BLOB NOT NULL,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (space, source, position)
);

-- Turns and excerpts follow from the blocks, and can be drawn again. `seq`, `last` and `outcome` are blocks.
CREATE TABLE turns (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    seq BIGINT NOT NULL,
    last BIGINT NOT NULL,
    outcome BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    branch TEXT NOT NULL,
    PRIMARY KEY (space, thread, seq)
) WITHOUT ROWID;

CREATE TABLE excerpts (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    turn BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    kind TEXT NOT NULL,
    start BIGINT NOT NULL,
    stop BIGINT NOT NULL,
    anchor TEXT NOT NULL,
    about TEXT NOT NULL,
    weight DOUBLE PRECISION NOT NULL,
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX excerpts_by_thread ON excerpts (space, thread, turn);
CREATE INDEX excerpts_by_anchor ON excerpts (space, kind, anchor, at);

-- The anchors of instructions that the user does not want carried over.
CREATE TABLE dismissals (
    space TEXT NOT NULL,
    anchor TEXT NOT NULL,
    PRIMARY KEY (space, anchor)
);

-- What doxa told a thread's model, and why. One row is one occasion, and `data` holds its items.
CREATE TABLE told (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    number BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    occasion TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, thread, number)
);

-- The index now tells what was said from what was printed, so it is built again when it is next needed.
DELETE FROM passages;
DELETE FROM vectors;
DELETE FROM embedding_marks;
DELETE FROM index_marks;
ALTER TABLE index_marks ADD COLUMN said BIGINT NOT NULL DEFAULT 0;
