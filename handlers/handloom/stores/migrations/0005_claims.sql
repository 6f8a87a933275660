-- name: watched
-- Since when others have seen the store answer while this worker was silent. It says nothing once
-- `seen_at` is later.
ALTER TABLE handloom_workers ADD COLUMN missed_since bigint;

-- name: arrival
-- On PostgreSQL, the transaction that last made the job pending or scheduled. Every statement that
-- does so sets it, or workers that keep cursors find the job late.
ALTER TABLE handloom_jobs ADD COLUMN arrived_in bigint;

-- name: arrival_default postgres
-- Apart from the column, since a default that varies would have the table written again.
ALTER TABLE handloom_jobs
ALTER COLUMN arrived_in SET DEFAULT CAST(CAST(pg_current_xact_id() AS text) AS bigint);

-- name: arrivals postgres
-- The coalesce keeps this index and that of the lanes from standing in for each other.
CREATE INDEX handloom_jobs_arrivals ON handloom_jobs (arrived_in)
WHERE arrived_in IS NOT NULL AND coalesce(state, '') IN ('pending', 'scheduled');

-- name: loose_endings
-- Linked jobs that the application's transaction cancelled, and whose graph has yet to be told.
CREATE TABLE handloom_loose_endings (id @key NOT NULL PRIMARY KEY);
