INSERT INTO threads (space, thread, tip, at) SELECT space, thread, node, at FROM sittings;
DROP TABLE sittings;
