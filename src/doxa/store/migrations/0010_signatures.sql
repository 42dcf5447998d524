-- Errors have other signatures, and more rules are noticed. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;

CREATE INDEX turns_by_branch ON turns (space, branch, thread);
