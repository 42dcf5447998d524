-- Excerpts have the new kind "repeal", and failed comparisons have other signatures. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
