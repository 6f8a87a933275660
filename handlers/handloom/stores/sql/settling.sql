-- name: succeed counted prepared
-- Matching the token stops a worker that lost its lease from overwriting the rerun. Ids and tokens
-- need not be paired up: a worker can hold two tokens for a job only if it once lost it.
-- The coalesce keeps the planner on the primary key, and off the index that leads with state.
UPDATE @or_rollback handloom_jobs
SET state = 'succeeded', finished_at = :now, refused_by = NULL, error_type = NULL, error = NULL
WHERE id @in(:ids) AND CAST(token AS text) @in(:tokens) AND coalesce(state, '') = 'running'
    AND losses = 0 AND NOT linked AND trigger_name IS NULL;
