DROP INDEX runs_by_leaf;
CREATE INDEX runs_by_leaf ON blocks (space, leaf, at, seq, subject, id, call_block)
WHERE action = 'run' AND kind = 'output';
