-- name: lanes sqlite
-- A skip scan, with one probe for each name and queue.
WITH RECURSIVE tails (tail) AS (
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lanes WHERE state = states.value
        ORDER BY name DESC, queue DESC LIMIT 1
    ) FROM json_each(:states) AS states
    UNION ALL
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lanes
        WHERE state = last.state
            AND (name, queue, lane, moment) < (+last.name, +last.queue, '', -9223372036854775807)
        ORDER BY name DESC, queue DESC LIMIT 1
    ) FROM tails CROSS JOIN handloom_jobs AS last ON last.rowid = tail
)
SELECT state, name, queue FROM tails CROSS JOIN handloom_jobs ON handloom_jobs.rowid = tail;

-- name: lanes postgres
-- From the newest end, because the entries of deleted jobs lie at the other.
WITH RECURSIVE tails AS (
    SELECT tail.* FROM json_array_elements_text(CAST(:states AS text)::json) AS states, LATERAL (
        SELECT state, name, queue FROM handloom_jobs WHERE state = states.value
        ORDER BY name DESC, queue DESC LIMIT 1
    ) AS tail
    UNION ALL
    SELECT tail.* FROM tails AS last, LATERAL (
        SELECT state, name, queue FROM handloom_jobs
        WHERE state = last.state AND (name, queue) < (last.name, last.queue)
        ORDER BY name DESC, queue DESC LIMIT 1
    ) AS tail
)
SELECT state, name, queue FROM tails;

-- name: oldest
SELECT known.state, known.name, known.queue, coalesce((
    SELECT moment FROM handloom_jobs
    WHERE state = known.state AND name = known.name AND queue = known.queue AND lane = ''
        AND moment >= known.since
    ORDER BY moment LIMIT 1
), :now + 1)
FROM @rows(:cursors, state text, name text, queue text, since bigint) AS known;

-- name: expired sqlite
SELECT job.id
FROM @rows(:lanes, state text, name text, queue text, oldest bigint, newest bigint) AS old
CROSS JOIN handloom_jobs AS job INDEXED BY handloom_jobs_lanes
WHERE job.state = old.state AND job.name = old.name AND job.queue = old.queue AND job.lane = ''
    AND job.moment BETWEEN old.oldest AND old.newest
LIMIT :limit;

-- name: expired postgres
SELECT job.id
FROM @rows(:lanes, state text, name text, queue text, oldest bigint, newest bigint) AS old, LATERAL (
    SELECT id FROM handloom_jobs
    WHERE state = old.state AND name = old.name AND queue = old.queue AND lane = ''
        AND moment BETWEEN old.oldest AND old.newest
    ORDER BY moment, id LIMIT :limit FOR UPDATE SKIP LOCKED
) AS job
LIMIT :limit;

-- name: has_old_throughput
SELECT 1 FROM handloom_throughput WHERE minute < :before LIMIT 1;

-- name: forget_throughput
DELETE FROM handloom_throughput WHERE minute < :before;

-- name: owners_of_steps
SELECT job_id, (SELECT 1 FROM handloom_jobs WHERE id @is(job_id)) IS NULL FROM (
    SELECT job_id FROM handloom_steps WHERE job_id > :after ORDER BY job_id LIMIT :limit
) AS stretch GROUP BY job_id ORDER BY job_id;

-- name: owners_of_messages
SELECT job_id, (SELECT 1 FROM handloom_jobs WHERE id @is(job_id)) IS NULL FROM (
    SELECT job_id FROM handloom_messages WHERE job_id > :after ORDER BY job_id LIMIT :limit
) AS stretch GROUP BY job_id ORDER BY job_id;
