-- What operators read. No query here may cost more as the store grows, but for those that count.
-- {braces} are filled in with fragments of our own, by `indexes.completed`.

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

-- name: has_text sqlite
-- A condition, which `indexes.completed` puts in place. `searching` makes its patterns.
EXISTS (
    SELECT 1 FROM json_each(:globs) AS pattern
    WHERE lower(j.name) GLOB pattern.value OR lower(j.data) GLOB pattern.value
        OR lower(j.error) GLOB pattern.value
        OR lower(CAST(coalesce(
            j.payload, (SELECT payload FROM handloom_payloads WHERE job_id = j.id)
        ) AS text)) GLOB pattern.value
);

-- name: has_text postgres
j.name ~* :regex OR j.payload ~* :regex OR j.data ~* :regex OR j.error ~* :regex;

-- name: abandoned
SELECT count(*) FROM handloom_jobs WHERE {where};

-- name: blockers
-- A job with when="failure" is skipped because of all its parents, none of which failed.
SELECT e.parent, (SELECT name FROM handloom_jobs WHERE id = e.parent), n.outcome, n.gate = 'batch'
FROM handloom_edges AS e JOIN handloom_nodes AS n ON n.id @is(e.parent)
WHERE e.child = :id AND n.outcome IS NOT NULL AND (
    n.outcome <> 'succeeded' OR (SELECT gate FROM handloom_nodes WHERE id = :id) = 'failure'
)
ORDER BY e.place LIMIT :limit;

-- name: tally
-- The jobs of each lane in each stretch of time, from the index alone.
WITH r AS MATERIALIZED (
    SELECT * FROM @rows(:runs, number bigint, state text, name text, queue text, lane text) AS r
), s AS MATERIALIZED (
    SELECT * FROM @rows(:stretches, number bigint, low bigint, high bigint) AS s
), counted AS MATERIALIZED (
    SELECT r.number AS run, s.number AS stretch, (
        SELECT count(*) FROM (
            SELECT 1 FROM handloom_jobs AS j
            WHERE j.state = r.state AND j.name = r.name AND j.queue = r.queue AND j.lane = r.lane
                AND j.moment > s.low AND j.moment <= s.high
            LIMIT :limit
        ) AS found
    ) AS jobs FROM r CROSS JOIN s
)
SELECT run, stretch, jobs FROM counted WHERE jobs > 0;

-- name: timings
-- Ids end in a counter, so their last digits pick an even sample. Only its rows are read.
SELECT whole.run_at, whole.started_at, whole.finished_at
FROM handloom_jobs AS j CROSS JOIN handloom_jobs AS whole
WHERE j.state = :state AND j.name = :name AND j.queue = :queue AND j.lane = :lane
    AND j.moment > :low AND j.moment <= :high AND j.id LIKE :ending AND whole.id @is(j.id);

-- name: batch_names
SELECT name FROM (
    SELECT name FROM handloom_jobs WHERE batch_id = :id ORDER BY id LIMIT :limit
) AS earliest
UNION
SELECT name FROM (
    SELECT name FROM handloom_jobs WHERE batch_id = :id ORDER BY id DESC LIMIT :limit
) AS latest;

-- name: members_by_kind
SELECT replace(name, @mark, ''), state, batch_id, count(*), min(id), max(id) FROM handloom_jobs
WHERE batch_id = :id GROUP BY 1, 2, 3;

-- name: followers_by_kind
SELECT replace(j.name, @mark, ''), j.state, j.batch_id, count(*), min(j.id), max(j.id)
FROM handloom_edges AS e JOIN handloom_jobs AS j ON j.id @is(e.child)
WHERE e.parent = :id AND coalesce(j.batch_id, '') <> :id GROUP BY 1, 2, 3;

-- name: edges_from
SELECT parent, child FROM handloom_edges WHERE parent @in(:ids) AND child <> :batch LIMIT :limit;

-- name: graph_nodes
SELECT n.id, n.gate, replace(j.name, @mark, ''), coalesce(j.state, n.outcome, 'running'), j.batch_id
FROM handloom_nodes AS n LEFT JOIN handloom_jobs AS j ON j.id @is(n.id)
WHERE n.id @in(:ids);

-- name: standing
SELECT state, name, queue, lane, group_key, instance, mutex, run_at, started_at, debounced,
    place IS NOT NULL, NOT @unexpired, queue IN (SELECT queue FROM handloom_paused_queues), :now,
    coalesce((SELECT unsettled FROM handloom_nodes WHERE id = :id AND NOT released), 0)
FROM handloom_jobs WHERE id = :id;

-- name: call_counts
SELECT j.finished_at IS NOT NULL, coalesce(j.finished_at, :now), s.total, s.last_failed
FROM handloom_jobs AS j CROSS JOIN (
    SELECT coalesce(max(position), 0) AS total,
        max(position) FILTER (WHERE kind = 'step' AND state = 'failed') AS last_failed
    FROM handloom_steps WHERE job_id = :id
) AS s
WHERE j.id = :id;

-- name: calls
SELECT place, kind, name, position, state, attempts, started_at, finished_at, wakes_at,
    resumes_here, contract, error_type, error, traceback,
    substr(request, 1, CAST(:characters AS integer)), substr(result, 1, CAST(:characters AS integer))
FROM handloom_steps WHERE job_id = :id AND position >= :start AND position < :end
ORDER BY position;

-- name: next_pause
SELECT kind, name, wakes_at FROM handloom_steps
WHERE job_id = :id AND kind <> 'receive' AND state = 'waiting' AND wakes_at > :now
ORDER BY wakes_at LIMIT 1;
