-- The lines that an edit removes are excerpts. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
-- A branch's turns are found without reading the others.
DROP INDEX turns_by_branch;
CREATE INDEX turns_by_branch ON turns (space, branch, thread, seq, last);
CREATE INDEX commits_by_branch ON excerpts (space, about, thread, turn) WHERE kind = 'commit';
