-- What a client attaches to a prompt is not the user's word, and replacements are excerpts. So all threads are drawn again.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
-- These bookmarks say that a transcript was read whole. The next import reads it again, and corrects its authors.
DELETE FROM bookmarks WHERE thread <> '' AND length(node) = 0;
