-- How far a space is indexed: the last block, the last passage number, and the totals that BM25 needs.
CREATE TABLE index_marks (
    space TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    number BIGINT NOT NULL,
    passages BIGINT NOT NULL,
    terms BIGINT NOT NULL,
    -- With a passage's number, this makes its row id in SQLite's full-text table.
    shelf BIGINT NOT NULL
);

-- A stretch of a block's readable text, and its terms with spaces between.
CREATE TABLE passages (
    space TEXT NOT NULL,
    number BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    start BIGINT NOT NULL,
    stop BIGINT NOT NULL,
    terms TEXT NOT NULL,
    PRIMARY KEY (space, number)
);
CREATE INDEX passages_by_block ON passages (space, seq);

CREATE TABLE vectors (
    space TEXT NOT NULL,
    number BIGINT NOT NULL,
    model TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (space, number, model)
);
