INSERT INTO postings (postings) VALUES ('delete-all');
DELETE FROM stale_postings;

-- A command is looked for among a program's runs, without reading their rows.
CREATE INDEX runs_by_leaf ON blocks (space, leaf, seq, subject, id, call_block) WHERE action = 'run' AND kind = 'output';
