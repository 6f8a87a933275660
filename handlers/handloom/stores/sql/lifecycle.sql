-- name: rows
-- In a fixed order, so that two transactions that lock the same jobs do not deadlock.
SELECT id, state, name, token, attempt, max_attempts, worker, started_at, losses,
    singled_out, cancel_requested, linked, refused_by, trigger_name
FROM handloom_jobs WHERE id @in(:ids) ORDER BY id @lock;

-- name: move
UPDATE handloom_jobs SET
    state = move.state,
    arrived_in = @transaction,
    run_at = CASE WHEN move.delay IS NULL THEN run_at ELSE :now + move.delay END,
    finished_at = CASE WHEN move.state NOT IN ('pending', 'scheduled') THEN :now END,
    attempt = move.attempt,
    token = move.token,
    losses = move.losses,
    singled_out = false,
    refused_by = move.refused_by,
    result = move.result,
    expires_at = CASE WHEN NOT move.has_started THEN expires_at END,
    expires_after = CASE WHEN NOT move.has_started THEN expires_after END,
    error_type = CASE WHEN move.keeps_error THEN handloom_jobs.error_type ELSE move.error_type END,
    error = CASE WHEN move.keeps_error THEN handloom_jobs.error ELSE move.error END
FROM @rows(:moves,
    id text, state text, delay bigint, attempt bigint, token bigint, losses bigint,
    refused_by text, result text, keeps_error boolean, error_type text, error text,
    has_started boolean) AS move
WHERE handloom_jobs.id @is(move.id);

-- name: record_attempts
INSERT INTO handloom_attempts (
    job_id, id, number, worker, started_at, finished_at, outcome, error, traceback
)
SELECT job_id, id, number, worker, started_at, :now, outcome, error, traceback
FROM @rows(:attempts,
    job_id text, id text, number bigint, worker text, started_at bigint, outcome text, error text,
    traceback text) AS attempt;

-- name: history
SELECT number, worker, started_at, finished_at, outcome, error, traceback FROM (
    SELECT id, number, worker, started_at, finished_at, outcome, error, traceback
    FROM handloom_attempts WHERE job_id = :id
    UNION ALL
    SELECT 'latest', attempt, worker, started_at, finished_at, state, NULL, NULL
    FROM handloom_jobs WHERE id = :id AND state IN ('running', 'succeeded')
) AS attempts ORDER BY id;

-- name: outcomes
SELECT id, state, result, error FROM handloom_jobs WHERE id @in(:ids);

-- name: request_cancel
UPDATE handloom_jobs SET cancel_requested = true WHERE id @in(:ids);

-- name: revive
-- Another job may have taken its unique key in the meantime. An ordered job goes to the back.
UPDATE handloom_jobs SET
    state = 'pending', run_at = :now, finished_at = NULL, attempt = 0, token = NULL, losses = 0,
    cancel_requested = false, refused_by = NULL, unique_key = NULL, error_type = NULL, error = NULL,
    expires_at = NULL, expires_after = NULL, place = CASE WHEN place IS NOT NULL THEN :now END,
    arrived_in = @transaction
WHERE id @in(:ids);

-- name: run_now
UPDATE handloom_jobs SET state = 'pending', run_at = :now, arrived_in = @transaction
WHERE id @in(:ids);

-- name: erase_jobs
DELETE FROM handloom_jobs WHERE id @in(:ids);

-- name: erase_attempts
DELETE FROM handloom_attempts WHERE job_id @in(:ids);

-- name: pause_queue
INSERT INTO handloom_paused_queues (queue, paused_at) VALUES (:queue, :now) ON CONFLICT DO NOTHING;

-- name: resume_queue
DELETE FROM handloom_paused_queues WHERE queue = :queue;
