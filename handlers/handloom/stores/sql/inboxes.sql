-- name: lock_job
-- Senders take turns with each other and with the worker that parks the job, but not with its steps.
SELECT name, state FROM handloom_jobs WHERE id = :id @write;

-- name: was_sent
SELECT 1 FROM handloom_messages WHERE job_id = :id AND id = :message;

-- name: ends
SELECT coalesce(min(place), 0), coalesce(max(place), 0) FROM (
    SELECT place FROM (
        SELECT place FROM handloom_messages
        WHERE job_id = :id AND inbox = :inbox AND place IS NOT NULL ORDER BY place LIMIT 1
    ) AS front
    UNION ALL
    SELECT place FROM (
        SELECT place FROM handloom_messages
        WHERE job_id = :id AND inbox = :inbox AND place IS NOT NULL ORDER BY place DESC LIMIT 1
    ) AS back
) AS ends;

-- name: insert
INSERT INTO handloom_messages (job_id, id, inbox, place, sent_at, contract, body)
VALUES (:id, :message, :inbox, :place, :now, :contract, :body);

-- name: first
SELECT id, contract, body FROM handloom_messages
WHERE job_id = :id AND inbox = :inbox AND place IS NOT NULL ORDER BY place, id LIMIT 1;

-- name: unreceived
SELECT place, body FROM handloom_messages
WHERE job_id = :id AND inbox = :inbox AND place > :after ORDER BY place LIMIT :limit;

-- name: take
UPDATE handloom_messages SET place = NULL, body = NULL WHERE job_id = :id AND id = :message;

-- name: filled prepared
SELECT DISTINCT inbox FROM handloom_messages WHERE job_id = :id AND place IS NOT NULL;

-- name: park
UPDATE handloom_jobs SET state = 'waiting'
WHERE id = :id AND coalesce(state, '') IN ('pending', 'scheduled');

-- name: note_wait
INSERT INTO handloom_waits (job_id, inboxes, wakes_at) VALUES (:id, :inboxes, :wakes_at)
ON CONFLICT (job_id) DO UPDATE SET inboxes = excluded.inboxes, wakes_at = excluded.wakes_at;

-- name: wait_of
SELECT inboxes, wakes_at FROM handloom_waits WHERE job_id = :id AND EXISTS (
    SELECT 1 FROM handloom_jobs WHERE id = :id AND coalesce(state, '') = 'waiting'
);

-- name: due prepared
-- Also those of the next second, within which a worker asks again.
SELECT job_id, wakes_at - :now FROM handloom_waits WHERE wakes_at <= :now + 1000000
ORDER BY wakes_at LIMIT :limit;

-- name: next_due
SELECT wakes_at - :now FROM handloom_waits WHERE wakes_at > :now ORDER BY wakes_at LIMIT 1;

-- name: lock_free
SELECT id FROM handloom_jobs WHERE id @in(:ids) @skip_written;

-- name: wake
UPDATE handloom_jobs SET state = 'pending', run_at = :now, arrived_in = @transaction
WHERE id @in(:ids) AND coalesce(state, '') IN ('waiting', 'scheduled');

-- name: still_due
SELECT job_id FROM handloom_waits WHERE job_id @in(:ids) AND coalesce(wakes_at <= :now, false) AND EXISTS (
    SELECT 1 FROM handloom_jobs WHERE id @is(job_id) AND coalesce(state, '') = 'waiting'
);

-- name: forget_due
-- Without its lock, a job may be in the middle of being parked again.
DELETE FROM handloom_waits WHERE job_id @in(:ids) AND coalesce(wakes_at <= :now, false) AND NOT EXISTS (
    SELECT 1 FROM handloom_jobs
    WHERE id @is(job_id) AND (coalesce(state, '') = 'waiting' OR NOT id || '' @in(:locked))
);

-- name: erase_waits
DELETE FROM handloom_waits WHERE job_id @in(:ids);

-- name: erase_messages
DELETE FROM handloom_messages WHERE job_id @in(:ids);

-- name: erase_received
DELETE FROM handloom_messages WHERE job_id @in(:ids) AND place IS NULL;
