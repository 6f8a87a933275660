-- What operators read. No query here may cost more as the store grows, but for an exact count.
-- {braces} are filled in with fragments of our own, by `queries.filled`.

-- name: keys sqlite
-- The first jobs of several runs of one index. SQLite leaves a run as soon as its next entry would
-- not fit the limit.
SELECT j.moment, j.id
FROM @rows(:runs, state text, name text, queue text, lane text) AS r CROSS JOIN handloom_jobs AS j
WHERE {where} ORDER BY {order} LIMIT :limit;

-- name: keys postgres
SELECT j.moment, j.id
FROM @rows(:runs, state text, name text, queue text, lane text) AS r, LATERAL (
    SELECT j.moment, j.id FROM handloom_jobs AS j WHERE {where} ORDER BY {order} LIMIT :limit
) AS j
ORDER BY {order} LIMIT :limit;

-- name: count sqlite
SELECT count(*) FROM (
    SELECT 1
    FROM @rows(:runs, state text, name text, queue text, lane text) AS r
    CROSS JOIN handloom_jobs AS j
    WHERE {where} LIMIT :limit
);

-- name: count postgres
SELECT count(*) FROM (
    SELECT 1 FROM @rows(:runs, state text, name text, queue text, lane text) AS r, LATERAL (
        SELECT 1 FROM handloom_jobs AS j WHERE {where} ORDER BY {order} LIMIT :limit
    ) AS j LIMIT :limit
) AS counted;

-- name: counts
-- One statement, so that a job which changes state meanwhile is counted once.
SELECT s.state, (
    SELECT count(*) FROM (
        SELECT 1 FROM handloom_jobs AS j WHERE j.state = s.state LIMIT :limit
    ) AS counted
) FROM @rows(:states, state text) AS s;

-- name: jobs
SELECT {columns} FROM handloom_jobs AS j WHERE j.id @in(:ids) AND {where};

-- name: error_types
-- Steps from each error of a job to the next, so a million of one kind cost one probe.
WITH RECURSIVE found(error_type) AS (
    SELECT (
        SELECT coalesce(error_type, '') FROM handloom_jobs
        WHERE state = 'failed' AND name = :name ORDER BY 1 LIMIT 1
    )
    UNION ALL
    SELECT (
        SELECT coalesce(j.error_type, '') FROM handloom_jobs AS j
        WHERE j.state = 'failed' AND j.name = :name AND coalesce(j.error_type, '') > found.error_type
        ORDER BY 1 LIMIT 1
    ) FROM found WHERE found.error_type IS NOT NULL
)
SELECT error_type FROM found WHERE error_type IS NOT NULL;

-- name: paused_queues
SELECT queue FROM handloom_paused_queues;

-- name: workers
SELECT id, host, pid, concurrency, names, queues, started_at, seen_at
FROM handloom_workers WHERE expires_at > :now ORDER BY started_at, id;

-- name: throughput
SELECT (minute - :start) / :step,
    CAST(sum(succeeded) AS bigint), CAST(sum(failed) AS bigint), CAST(sum(retried) AS bigint)
FROM handloom_throughput WHERE minute >= :start GROUP BY 1;
