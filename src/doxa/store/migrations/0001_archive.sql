-- `seq` is the last block number given out. `epoch` counts forgets: whoever caches a space's data watches it.
CREATE TABLE spaces (
    space TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    epoch BIGINT NOT NULL
);

-- A text is stored once, under its digest.
CREATE TABLE contents (
    space TEXT NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, digest)
);

-- `origin` says where a block came from, so the same part is never archived twice.
-- A forgotten block keeps its row, with no digest.
CREATE TABLE blocks (
    space TEXT NOT NULL,
    seq BIGINT NOT NULL,
    id TEXT NOT NULL,
    origin BLOB NOT NULL,
    thread TEXT NOT NULL,
    kind TEXT NOT NULL,
    speaker TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    digest BLOB,
    size BIGINT NOT NULL,
    tool TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    -- A path's file name, or a command's first word: what `recall` narrows by.
    leaf TEXT NOT NULL,
    call_block TEXT NOT NULL,
    failed INTEGER NOT NULL,
    PRIMARY KEY (space, seq)
);
CREATE UNIQUE INDEX blocks_by_id ON blocks (space, id);
CREATE INDEX blocks_by_thread ON blocks (space, thread, seq);
CREATE INDEX blocks_by_leaf ON blocks (space, leaf, seq) WHERE leaf <> '';

-- A thread is found by its opening messages, or else by a call that it holds.
CREATE TABLE anchors (
    space TEXT NOT NULL,
    anchor BLOB NOT NULL,
    thread TEXT NOT NULL,
    PRIMARY KEY (space, anchor)
);

-- The tree of messages. `blocks` lists a message's block ids, with spaces between.
CREATE TABLE nodes (
    space TEXT NOT NULL,
    key BLOB NOT NULL,
    parent BLOB NOT NULL,
    mark BLOB NOT NULL,
    thread TEXT NOT NULL,
    role TEXT NOT NULL,
    blocks TEXT NOT NULL,
    PRIMARY KEY (space, key)
);

-- The hidden rounds behind a reply, as the upstream saw them.
CREATE TABLE exchanges (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    key BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, thread, key)
);

CREATE TABLE views (
    space TEXT NOT NULL,
    digest BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, digest)
);

-- Which view a request got. A lane is a protocol, a model and a window. The highest revision counts.
CREATE TABLE decisions (
    space TEXT NOT NULL,
    lane TEXT NOT NULL,
    node BLOB NOT NULL,
    revision INTEGER NOT NULL,
    mark BLOB NOT NULL,
    thread TEXT NOT NULL,
    view_digest BLOB NOT NULL,
    -- The estimated size of the prompt that it was made for, and the room that it left for the reply.
    size BIGINT NOT NULL,
    reply_room BIGINT NOT NULL,
    PRIMARY KEY (space, lane, node, revision)
);
CREATE INDEX decisions_by_mark ON decisions (space, lane, mark);

-- One row for each prompt sent. `counted` and `cached` are the upstream's own figures, where it gave them.
CREATE TABLE requests (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    number BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    protocol TEXT NOT NULL,
    model TEXT NOT NULL,
    window_tokens BIGINT NOT NULL,
    node BLOB NOT NULL,
    view_digest BLOB NOT NULL,
    system_block TEXT NOT NULL,
    step INTEGER NOT NULL,
    history BIGINT NOT NULL,
    prompt BIGINT NOT NULL,
    reused BIGINT NOT NULL,
    counted BIGINT,
    cached BIGINT,
    PRIMARY KEY (space, thread, number)
);

-- Responses that a client may continue by id: each holds the items that it added to `previous`.
CREATE TABLE responses (
    space TEXT NOT NULL,
    id TEXT NOT NULL,
    previous TEXT NOT NULL,
    thread TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, id)
);

CREATE TABLE tombstones (
    space TEXT NOT NULL,
    digest BLOB NOT NULL,
    salt BLOB NOT NULL,
    size BIGINT NOT NULL,
    hint BLOB NOT NULL,
    PRIMARY KEY (space, digest)
);

-- Files in which an engine has saved a thread's KV state. They hold its text, so a forget deletes them.
CREATE TABLE kv_states (
    space TEXT NOT NULL,
    thread TEXT NOT NULL,
    path TEXT NOT NULL,
    size BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (space, thread)
);
