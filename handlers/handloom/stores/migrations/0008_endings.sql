-- name: endings
-- Attempts whose own process could not report them, until another worker has.
CREATE TABLE handloom_endings (
    id @key NOT NULL PRIMARY KEY,
    job_id @key NOT NULL,
    name @key NOT NULL,
    attempt bigint NOT NULL,
    kind text NOT NULL,
    error_type text,
    message text NOT NULL,
    delay bigint NOT NULL,
    -- Later than now while a worker is telling of it.
    due_at bigint NOT NULL
);
