-- name: triggers
CREATE TABLE handloom_triggers (
    job @key NOT NULL,
    name @key NOT NULL,
    -- The schedule with its start, end and calendar, as JSON led by a "kind".
    timetable text NOT NULL,
    after_completion boolean NOT NULL,
    misfire text NOT NULL,
    overlap text NOT NULL,
    -- What each job is made of.
    queue text NOT NULL,
    max_attempts bigint NOT NULL,
    contract text NOT NULL,
    priority bigint NOT NULL,
    group_key text,
    instance text,
    context text,
    data text,
    payload text,
    added_at bigint NOT NULL,
    paused boolean NOT NULL,
    -- Null once the schedule has ended, or while it waits for a job to complete.
    next_at bigint,
    -- When a worker should look: next_at, but null while paused, and later while broken.
    due_at bigint,
    last_at bigint,
    last_job_id @key,
    error text,
    PRIMARY KEY (job, name)
);

-- name: due
CREATE INDEX handloom_triggers_due ON handloom_triggers (job, due_at) WHERE due_at IS NOT NULL;

-- name: unfinished_firings
CREATE INDEX handloom_jobs_firings ON handloom_jobs (trigger_name, name)
WHERE trigger_name IS NOT NULL AND finished_at IS NULL;

-- name: declarations
-- What each job's decorator last said about its schedule, and what that replaced.
CREATE TABLE handloom_declared_schedules (
    job @key NOT NULL PRIMARY KEY,
    declared text NOT NULL,
    -- A JSON object: each earlier declaration, and when a worker last brought it.
    replaced text NOT NULL,
    -- Since when only workers with an earlier declaration have been heard from.
    contested_at bigint
);
