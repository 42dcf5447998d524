-- The lines that an edit removes, and the branch of a commit, are excerpts. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
-- A branch's turns are found without reading the others.
DROP INDEX turns_by_branch;
CREATE INDEX turns_by_branch ON turns (space, branch, thread, seq, last);
