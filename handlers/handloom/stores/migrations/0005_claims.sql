-- name: watched
-- Since when others have seen the store answer while this worker was silent. It says nothing once
-- `seen_at` is later.
ALTER TABLE handloom_workers ADD COLUMN missed_since bigint;
