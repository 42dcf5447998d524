-- One row for each operation on beliefs. `known` is when it was made, in microseconds, and only ever grows.
-- `retry_key` is the digest of a caller's key: an operation that brings the same key again is not applied again.
CREATE TABLE belief_log (
    space TEXT NOT NULL,
    seq BIGINT NOT NULL,
    known BIGINT NOT NULL,
    retry_key BLOB,
    data BLOB NOT NULL,
    PRIMARY KEY (space, seq)
);
CREATE UNIQUE INDEX belief_log_by_key ON belief_log (space, retry_key) WHERE retry_key IS NOT NULL;

-- The whole state as of one row of the log. It can always be rebuilt from the log.
CREATE TABLE belief_checkpoints (
    space TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    known BIGINT NOT NULL,
    data BLOB NOT NULL
);

-- A model's answers to `tell`, by a digest of the model and the question. Any forget empties it.
CREATE TABLE extractions (
    space TEXT NOT NULL,
    digest BLOB NOT NULL,
    answer BLOB NOT NULL,
    PRIMARY KEY (space, digest)
);
