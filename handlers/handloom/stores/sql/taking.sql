-- name: pick sqlite
-- One value for the whole batch: sqlite3 gives up the GIL for every row that it fetches, which is
-- also why this reads first and `mark` writes, instead of one UPDATE with RETURNING.
WITH picked (pick) AS (
    SELECT job.rowid FROM @rows(:plain, name text, queue text) AS source
    CROSS JOIN handloom_jobs AS job ON job.rowid IN (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lanes
        WHERE state = 'pending' AND name = source.name AND queue = source.queue AND lane = ''
        ORDER BY moment, id LIMIT :each
    )
    UNION ALL
    SELECT job.rowid
    FROM @rows(:ranked, name text, queue text, lane text, priority bigint, strand text) AS source
    CROSS JOIN handloom_jobs AS job ON job.rowid IN (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_ranked
        WHERE state = 'pending' AND lane <> '' AND name = source.name AND queue = source.queue
            AND lane = source.lane AND priority = source.priority AND strand = source.strand
        ORDER BY run_at, id LIMIT :each
    )
    UNION ALL
    SELECT rowid FROM handloom_jobs WHERE id @in(:heads)
)
SELECT CAST(json_group_array(json_array(
    id, :token, name, queue, contract, attempt + 1, created_at, run_at,
    CAST(payload AS text), CAST(context AS text),
    EXISTS (SELECT 1 FROM handloom_job_data), losses, priority, group_key, CAST(data AS text),
    instance, trigger_name, tick_at, batch_id, CAST(trace AS text), linked
)) AS blob), json_group_array(pick)
FROM picked CROSS JOIN handloom_jobs ON handloom_jobs.rowid = pick
WHERE @unexpired
    AND EXISTS (SELECT 1 FROM handloom_workers WHERE id = :worker AND expires_at > :now);

-- name: long_payloads sqlite
-- End to end, since to escape them as JSON would take most of a claim's time.
SELECT json_group_object(job_id, length(CAST(payload AS blob))),
    CAST(group_concat(payload, '') AS blob)
FROM handloom_payloads WHERE job_id @in(:ids);

-- name: mark sqlite
UPDATE @or_rollback handloom_jobs
SET state = 'running', attempt = attempt + 1, token = :token, worker = :worker, started_at = :now,
    place = CASE WHEN place IS NOT NULL THEN 0 END
WHERE rowid IN (SELECT value FROM json_each(:picks));

-- name: take postgres prepared
-- Sharing the worker's row keeps a reaper from removing it until these jobs can be seen as its.
UPDATE handloom_jobs
SET state = 'running', attempt = attempt + 1, token = :token, worker = :worker,
    started_at = :now, place = CASE WHEN place IS NOT NULL THEN 0 END
WHERE ctid = ANY(ARRAY(
    SELECT job.ctid
    FROM @rows(:plain, name text, queue text, oldest bigint, first_id text, size bigint)
        AS source, LATERAL (
        SELECT ctid FROM handloom_jobs
        WHERE state = 'pending' AND name = source.name AND queue = source.queue AND lane = ''
            AND (moment, id) >= (source.oldest, source.first_id)
        ORDER BY moment, id LIMIT source.size FOR UPDATE SKIP LOCKED
    ) AS job
    UNION ALL
    SELECT job.ctid
    FROM @rows(:ranked,
        name text, queue text, lane text, priority bigint, strand text, oldest bigint, size bigint
    ) AS source, LATERAL (
        SELECT ctid FROM handloom_jobs
        WHERE state = 'pending' AND lane <> '' AND name = source.name AND queue = source.queue
            AND lane = source.lane AND priority = source.priority AND strand = source.strand
            AND run_at >= source.oldest
        ORDER BY run_at, id LIMIT source.size FOR UPDATE SKIP LOCKED
    ) AS job
    UNION ALL
    SELECT ctid FROM (
        SELECT ctid FROM handloom_jobs WHERE id @in(:heads) AND coalesce(state, '') = 'pending'
        FOR UPDATE SKIP LOCKED
    ) AS head
)) AND @unexpired
    AND EXISTS (SELECT FROM handloom_workers WHERE id = :worker AND expires_at > :now @share)
RETURNING id, token, name, queue, contract, attempt, created_at, run_at, payload, context,
    EXISTS (SELECT FROM handloom_job_data), losses, priority, group_key, data, instance,
    trigger_name, tick_at, batch_id, trace, linked;
