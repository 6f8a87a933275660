-- name: dead_rows sqlite noop
-- SQLite removes an index entry at once.

-- name: dead_rows postgres prepared
SELECT pg_stat_get_dead_tuples(CAST('handloom_jobs' AS regclass));

-- name: advance sqlite noop
-- With no dead rows, no cursors are kept.

-- name: advance postgres prepared
-- The lanes in which known ones go on or jobs have arrived, after one row for the snapshot itself.
-- A snapshot does not list its own transaction, which may yet queue more. An arrival stands for
-- all the jobs of its lane and time, since not every one of a bulk insert is listed.
WITH arrivals AS (
    SELECT state, name, queue, lane, moment FROM handloom_jobs
    WHERE arrived_in >= :unseen_from AND coalesce(state, '') IN ('pending', 'scheduled')
    UNION ALL
    SELECT state, name, queue, lane, moment FROM handloom_jobs
    WHERE arrived_in = ANY(CAST(CAST(:unseen AS text) AS bigint[]))
        AND coalesce(state, '') IN ('pending', 'scheduled')
    LIMIT :most
), heads AS (
    SELECT head.*
    FROM @rows(:cursors, state text, name text, queue text, lane text, moment bigint, id text)
        AS known, LATERAL (
        SELECT state, name, queue, lane, moment, id FROM handloom_jobs
        WHERE state = known.state AND name = known.name AND queue = known.queue
            AND lane = known.lane AND (moment, id) >= (known.moment, known.id)
        ORDER BY moment, id LIMIT 1
    ) AS head
)
SELECT CAST(pg_current_snapshot() AS text), CAST(pg_current_xact_id_if_assigned() AS text),
    NULL, NULL, NULL, NULL, NULL, NULL, NULL
UNION ALL
(
    SELECT DISTINCT ON (state, name, queue, lane) state, name, queue, lane, moment, :now - moment,
        queue = ANY(ARRAY(SELECT queue FROM handloom_paused_queues)), id,
        (SELECT count(*) FROM arrivals)
    FROM (
        SELECT * FROM heads
        UNION ALL
        SELECT state, name, queue, lane, min(moment), '' FROM arrivals
        GROUP BY state, name, queue, lane
    ) AS found
    ORDER BY state, name, queue, lane, moment, id
);
