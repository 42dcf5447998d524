INSERT INTO postings (postings) VALUES ('delete-all');
DELETE FROM stale_postings;
