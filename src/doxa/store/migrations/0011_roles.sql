-- The index now tells which passages may be the user's, and lacks doxa's own. So it is built again when next needed.
DELETE FROM passages;
DELETE FROM vectors;
DELETE FROM embedding_marks;
DELETE FROM index_marks;

CREATE INDEX excerpts_by_time ON excerpts (space, kind, at, seq) WHERE about <> '';
