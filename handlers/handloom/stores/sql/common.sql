-- name: now
SELECT :now;

-- name: wake sqlite wakes
SELECT 1;

-- name: wake postgres wakes noop
-- A notification inside a transaction holds a lock on the whole cluster until the disk has synced.

-- name: lock sqlite noop
-- SQLite has one writer at a time, so a write transaction holds every lock.

-- name: lock postgres
SELECT CAST(pg_advisory_xact_lock(hashtextextended('handloom ' || :key, 0)) AS text);

-- name: lanes sqlite
-- A skip scan: one probe of the index for each lane, however many jobs it holds. The greatest
-- bigint makes the probe land past the lane instead of walking through it.
WITH RECURSIVE heads (head) AS (
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lanes WHERE state = states.value
        ORDER BY name, queue, lane, moment LIMIT 1
    ) FROM json_each(:states) AS states
    UNION ALL
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lanes
        WHERE state = last.state
            AND (name, queue, lane, moment)
                > (+last.name, +last.queue, +last.lane, 9223372036854775807)
        ORDER BY name, queue, lane, moment LIMIT 1
    ) FROM heads CROSS JOIN handloom_jobs AS last ON last.rowid = head
)
SELECT state, name, queue, lane, moment, :now - moment,
    queue IN (SELECT queue FROM handloom_paused_queues), id
FROM heads CROSS JOIN handloom_jobs ON handloom_jobs.rowid = head;

-- name: lanes postgres prepared
WITH RECURSIVE heads AS (
    SELECT head.* FROM json_array_elements_text(CAST(:states AS text)::json) AS states, LATERAL (
        SELECT state, name, queue, lane, moment, id FROM handloom_jobs WHERE state = states.value
        ORDER BY name, queue, lane, moment, id LIMIT 1
    ) AS head
    UNION ALL
    SELECT head.* FROM heads AS last, LATERAL (
        SELECT state, name, queue, lane, moment, id FROM handloom_jobs
        WHERE state = last.state AND (name, queue, lane) > (last.name, last.queue, last.lane)
        ORDER BY name, queue, lane, moment, id LIMIT 1
    ) AS head
)
SELECT state, name, queue, lane, moment, :now - moment,
    queue = ANY(ARRAY(SELECT queue FROM handloom_paused_queues)), id
FROM heads;

-- name: stop_waiting sqlite noop
-- SQLite has one writer at a time, so a write transaction meets no lock.

-- name: stop_waiting postgres
SELECT set_config('lock_timeout', '1ms', true);

-- name: savepoint
SAVEPOINT handloom;

-- name: undo
ROLLBACK TO SAVEPOINT handloom;

-- name: release
RELEASE SAVEPOINT handloom;
