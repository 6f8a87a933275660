-- Times are microseconds since the epoch, and JSON is text.

-- name: jobs
CREATE TABLE handloom_jobs (
    id @key NOT NULL PRIMARY KEY,
    state @key NOT NULL,
    name @key NOT NULL,
    queue @key NOT NULL,
    priority bigint NOT NULL DEFAULT 0,
    created_at bigint NOT NULL,
    run_at bigint NOT NULL,
    started_at bigint,
    finished_at bigint,
    -- Attempts that were spent or are under way.
    attempt bigint NOT NULL DEFAULT 0,
    max_attempts bigint NOT NULL,
    -- The latest claim. Every write by a worker must match its token.
    token bigint,
    worker @key,
    losses integer NOT NULL DEFAULT 0,
    singled_out boolean NOT NULL DEFAULT false,
    cancel_requested boolean NOT NULL DEFAULT false,
    linked boolean NOT NULL DEFAULT false,
    -- Contracts whose workers could not read the job, each followed by a space.
    refused_by @key,
    group_key @key,
    unique_key @key,
    instance @key,
    mutex @key,
    trigger_name @key,
    tick_at bigint,
    batch_id @key,
    -- A lane is the jobs that share a state, name, queue and this column. Jobs that a scan would
    -- have to step over are kept in lanes of their own.
    lane @key GENERATED ALWAYS AS (CASE
        WHEN finished_at IS NOT NULL THEN CASE WHEN linked THEN 'linked' ELSE '' END
        WHEN state <> 'pending' THEN ''
        WHEN refused_by IS NOT NULL THEN 'refused ' || refused_by
        WHEN priority <> 0 OR coalesce(group_key, instance, mutex) IS NOT NULL THEN 'ranked'
        ELSE '' END) STORED,
    -- Within any other lane than '', the strands of one priority take turns.
    strand @key GENERATED ALWAYS AS (CASE WHEN coalesce(group_key, instance, mutex) IS NULL THEN ''
        ELSE coalesce(group_key, '') || @separator || coalesce(instance, '') || @separator
            || coalesce(mutex, '') END) STORED,
    moment bigint GENERATED ALWAYS AS (coalesce(finished_at, run_at)) STORED,
    contract text NOT NULL,
    error_type @key,
    error text,
    trace text,
    context text,
    data text,
    result text,
    payload text
);

-- name: lanes sqlite
-- Claims, promotion, retention and listings all read this, so that a job which uses no feature
-- costs two index entries: this one and its key.
CREATE INDEX handloom_jobs_lanes ON handloom_jobs (state, name, queue, lane, moment, id);

-- name: lanes postgres
-- Every row meets the condition, but only a query that names a state can prove so. Others might
-- read the whole index to find an id, when the table was empty at its last vacuum.
CREATE INDEX handloom_jobs_lanes ON handloom_jobs (state, name, queue, lane, moment, id)
WITH (deduplicate_items = off) WHERE state IS NOT NULL;

-- name: ranked
CREATE INDEX handloom_jobs_ranked ON handloom_jobs (name, queue, lane, priority, strand, run_at, id)
WHERE state = 'pending' AND lane <> '';

-- name: unique_keys
CREATE UNIQUE INDEX handloom_jobs_unique ON handloom_jobs (
    unique_key, name, coalesce(group_key, '')
) WHERE unique_key IS NOT NULL AND started_at IS NULL AND finished_at IS NULL;

-- name: groups
CREATE INDEX handloom_jobs_groups ON handloom_jobs (group_key, state, name, queue, lane, moment, id)
WHERE group_key IS NOT NULL;

-- name: batches
CREATE INDEX handloom_jobs_batches ON handloom_jobs (batch_id, id) WHERE batch_id IS NOT NULL;

-- name: vacuum postgres
-- A claim steps over the index entries of finished jobs until they are vacuumed, so that must
-- follow the work done and not the size of the table.
ALTER TABLE handloom_jobs SET (
    autovacuum_vacuum_scale_factor = 0.01,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on,
    vacuum_truncate = false
);

-- name: compression postgres
-- The default method is several times slower than storing a large payload at all.
DO $$ BEGIN
    EXECUTE 'ALTER TABLE handloom_jobs ALTER COLUMN payload SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL;
END $$;

-- name: payloads sqlite
-- SQLite writes a whole row again for every change of state, so a long payload is moved out of it,
-- as PostgreSQL does by itself. `@payload` finds it in either place.
CREATE TABLE handloom_payloads (job_id text NOT NULL PRIMARY KEY, payload text NOT NULL);

-- name: move_payloads sqlite
CREATE TRIGGER handloom_move_payloads AFTER INSERT ON handloom_jobs
WHEN length(new.payload) > 2000 BEGIN
    INSERT INTO handloom_payloads VALUES (new.id, new.payload);
    UPDATE handloom_jobs SET payload = NULL WHERE rowid = new.rowid;
END;

-- name: erase_payloads sqlite
CREATE TRIGGER handloom_erase_payloads AFTER DELETE ON handloom_jobs WHEN old.payload IS NULL BEGIN
    DELETE FROM handloom_payloads WHERE job_id = old.id;
END;

-- name: attempts
-- All attempts but a job's successful last one, which its own row describes.
CREATE TABLE handloom_attempts (
    job_id @key NOT NULL,
    id @key NOT NULL,
    number bigint NOT NULL,
    worker text NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint NOT NULL,
    outcome text NOT NULL,
    error text,
    traceback text,
    PRIMARY KEY (job_id, id)
);

-- name: workers
-- One lease covers all the jobs that a worker holds.
CREATE TABLE handloom_workers (
    id @key NOT NULL PRIMARY KEY,
    host text NOT NULL,
    pid bigint NOT NULL,
    concurrency bigint NOT NULL,
    -- JSON lists. Names include aliases, and null queues mean all of them.
    names text NOT NULL,
    queues text,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    expires_at bigint NOT NULL
);

-- name: throughput
-- Attempts settled, by the minute in which they were reported. Each worker has rows of its own.
CREATE TABLE handloom_throughput (
    minute bigint NOT NULL,
    worker @key NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    retried bigint NOT NULL,
    PRIMARY KEY (minute, worker)
);

-- name: paused_queues
CREATE TABLE handloom_paused_queues (queue @key NOT NULL PRIMARY KEY, paused_at bigint NOT NULL);

-- name: starts
-- Recent starts of jobs that have a rate, until they stop counting against it.
CREATE TABLE handloom_starts (
    name @key NOT NULL,
    expires_at bigint NOT NULL,
    starts bigint NOT NULL,
    PRIMARY KEY (name, expires_at)
);

-- name: job_data
CREATE TABLE handloom_job_data (
    job @key NOT NULL,
    instance @key NOT NULL,
    input text,
    contract text,
    data text,
    saved text,
    PRIMARY KEY (job, instance)
);
