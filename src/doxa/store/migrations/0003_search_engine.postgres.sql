-- Terms arrive analysed, so they become lexemes as they are.
ALTER TABLE passages ADD COLUMN lexemes tsvector
    GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED;
CREATE INDEX passages_by_term ON passages USING gin (lexemes);

-- With pgvector the server compares vectors, so no proxy has to hold them. Without it, each process does.
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS vector;
    ALTER TABLE vectors ADD COLUMN embedding vector;
EXCEPTION WHEN feature_not_supported OR undefined_file OR insufficient_privilege OR undefined_object THEN
    NULL;
END
$$;
