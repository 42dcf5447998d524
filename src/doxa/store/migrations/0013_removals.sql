-- The lines that an edit removes are excerpts. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
