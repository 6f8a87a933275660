-- name: record
INSERT INTO handloom_endings (id, job_id, name, attempt, kind, error_type, message, delay, due_at)
SELECT ending.id, job.id, job.name, ending.attempt,
    CASE WHEN job.state IN ('failed', 'cancelled') THEN job.state ELSE ending.kind END,
    :error_type, :message, :delay, 0
FROM @rows(:endings, id text, job_id text, attempt bigint, kind text) AS ending
JOIN handloom_jobs AS job ON job.id @is(ending.job_id);

-- name: any_due prepared
SELECT 1 FROM handloom_endings WHERE name @in(:names) AND due_at <= :now LIMIT 1;

-- name: due
SELECT id FROM handloom_endings WHERE name @in(:names) AND due_at <= :now
ORDER BY id LIMIT :limit @skip_locked;

-- name: put_off
UPDATE handloom_endings SET due_at = :now + :delay WHERE id @in(:ids);

-- name: with_jobs
SELECT ending_id, kind, ending_type, message, delay,
    id, 0, name, queue, contract, number, created_at, run_at, @payload, context,
    false, losses, priority, group_key, data, instance, trigger_name, tick_at, batch_id, trace
FROM (
    SELECT id AS ending_id, job_id, attempt AS number, kind, error_type AS ending_type, message,
        delay
    FROM handloom_endings WHERE id @in(:ids)
) AS ending
JOIN handloom_jobs ON id @is(ending.job_id) ORDER BY ending_id;

-- name: forget
DELETE FROM handloom_endings WHERE id @in(:ids);

-- name: forget_orphans
DELETE FROM handloom_endings
WHERE NOT EXISTS (SELECT 1 FROM handloom_jobs WHERE id @is(handloom_endings.job_id));
