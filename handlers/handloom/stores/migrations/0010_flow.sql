-- name: expires_at
-- A job that has not started by this time is skipped. Its first attempt clears this and the next.
ALTER TABLE handloom_jobs ADD COLUMN expires_at bigint;

-- name: expires_after
-- The same, counted from `run_at`.
ALTER TABLE handloom_jobs ADD COLUMN expires_after bigint;

-- name: deadlines
CREATE INDEX handloom_jobs_deadlines ON handloom_jobs ((coalesce(expires_at, run_at + expires_after)))
WHERE coalesce(expires_at, expires_after) IS NOT NULL AND losses = 0
    AND coalesce(state, '') IN ('pending', 'scheduled');

-- name: place
-- When an ordered job joined its instance's line, or zero once it has been claimed.
ALTER TABLE handloom_jobs ADD COLUMN place bigint;

-- name: lines
-- A job that waits for its parents is not in the line yet.
CREATE INDEX handloom_jobs_lines ON handloom_jobs ((coalesce(instance, '')), name, place, id)
WHERE place IS NOT NULL AND finished_at IS NULL AND (place = 0 OR coalesce(state, '') <> 'waiting');

-- name: debounced
ALTER TABLE handloom_jobs ADD COLUMN debounced boolean NOT NULL DEFAULT false;

-- name: unique_name
-- The name without its mark, for a job with a unique key. Older code leaves it null, so the next
-- index never refuses what that code writes.
ALTER TABLE handloom_jobs ADD COLUMN unique_name @key;

-- name: unique_keys
CREATE UNIQUE INDEX handloom_jobs_unique_unmarked ON handloom_jobs (
    unique_name, unique_key, coalesce(group_key, '')
) WHERE unique_name IS NOT NULL AND unique_key IS NOT NULL AND started_at IS NULL
    AND finished_at IS NULL;

-- name: parked
-- The jobs that wait for their group's limit, in the order in which they come back.
CREATE INDEX handloom_jobs_parked ON handloom_jobs (
    (coalesce(group_key, '')), name, queue, priority DESC, run_at, id
) WHERE refused_by = '!group ' AND coalesce(state, '') = 'pending';

-- name: reminders
-- When to look at a group and an instance again, since a parked job may then start. A row with
-- `starts` also counts those against the group's rate until then.
CREATE TABLE handloom_reminders (
    name @key NOT NULL,
    group_key @key NOT NULL,
    instance @key NOT NULL,
    due_at bigint NOT NULL,
    starts bigint NOT NULL
);

-- name: due_reminders
-- Every row meets the condition, which keeps this index from standing in for the next.
CREATE INDEX handloom_reminders_due ON handloom_reminders (name, due_at) WHERE instance >= '';

-- name: group_starts
CREATE UNIQUE INDEX handloom_reminders_starts ON handloom_reminders (group_key, name, due_at)
WHERE starts > 0;

-- name: limits
-- Each job's limits as a worker last declared them, as JSON. They only explain why a job waits.
CREATE TABLE handloom_limits (name @key NOT NULL PRIMARY KEY, limits text NOT NULL);
