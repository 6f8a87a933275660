-- name: page
SELECT b.id, b.created_at, b.finished_at, n.outcome,
    n.unsettled, n.succeeded, n.failed, n.cancelled, n.skipped
FROM handloom_batches AS b JOIN handloom_nodes AS n ON n.id @is(b.id)
WHERE b.id >= :first AND b.id < :before
ORDER BY b.id DESC LIMIT :limit;

-- name: unfinished_counts
SELECT batch_id, state, count(*) FROM handloom_jobs
WHERE batch_id @in(:ids) AND finished_at IS NULL GROUP BY batch_id, state;

-- name: members
SELECT j.id, j.name, j.state, n.gate
FROM handloom_jobs AS j JOIN handloom_nodes AS n ON n.id @is(j.id)
WHERE j.batch_id = :id ORDER BY j.id LIMIT :limit;

-- name: edges_to
SELECT parent, child FROM handloom_edges WHERE child @in(:ids) AND place < :limit;

-- name: stop
UPDATE handloom_batches SET stopping = true WHERE id = :id AND finished_at IS NULL;

-- name: unfinished_members
SELECT id FROM handloom_jobs WHERE batch_id = :id AND finished_at IS NULL;
