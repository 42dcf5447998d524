-- An import brings conversations in any order, so a file's versions and a command's runs go by their time.
ALTER TABLE file_uses ADD COLUMN at DOUBLE PRECISION NOT NULL DEFAULT 0;
DROP INDEX file_uses_by_leaf;
CREATE INDEX file_uses_by_leaf ON file_uses (space, leaf, at, seq);
DROP INDEX blocks_by_leaf;
CREATE INDEX blocks_by_leaf ON blocks (space, leaf, at, seq) WHERE leaf <> '';
-- Where a call ran, if not in its thread's folder.
ALTER TABLE blocks ADD COLUMN folder TEXT NOT NULL DEFAULT '';
-- A changed file's path starts at the top of its checkout, and a cure has run in its failure's folder.
DELETE FROM turns;
DELETE FROM excerpts;
UPDATE threads SET drawn = 0;
-- Through the proxy, opencode 2's subagent made its parent's thread a subagent's. The next import corrects its authors.
DELETE FROM bookmarks WHERE thread IN (SELECT thread FROM threads WHERE parent = session AND parent <> '');
UPDATE threads SET origin = NULL, parent = '' WHERE parent = session AND parent <> '';
