-- What git took back is an excerpt, and an error's signature has the property that was read. So all is drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
