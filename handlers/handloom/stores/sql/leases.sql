-- name: renew
INSERT INTO handloom_workers (
    id, host, pid, concurrency, names, queues, started_at, seen_at, expires_at
)
VALUES (:worker, :host, :pid, :concurrency, :names, :queues, :now, :now, :now + :lease)
ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, expires_at = excluded.expires_at;

-- name: extend counted prepared
UPDATE handloom_workers SET seen_at = :now, expires_at = :now + :lease WHERE id = :worker;

-- name: lost_or_cancelled prepared
-- Only the exceptions come back, so that renewing a thousand healthy jobs fetches nothing.
SELECT held.id, coalesce((SELECT token = held.token FROM handloom_jobs WHERE id = held.id), false)
FROM @rows(:held, id text, token bigint) AS held
WHERE NOT coalesce(
    (SELECT token = held.token AND NOT cancel_requested FROM handloom_jobs WHERE id = held.id),
    false
);

-- name: single_out counted
UPDATE handloom_jobs SET singled_out = true, max_attempts = :max_attempts
WHERE id = :id AND token = :token AND coalesce(state, '') = 'running';

-- name: take_over counted
-- The new token matches too, in case this runs again after a commit whose reply was lost.
UPDATE handloom_jobs SET worker = :worker, token = :token
WHERE id = :id AND token IN (:old, :token) AND coalesce(state, '') = 'running';

-- name: workers prepared
-- All of them, and the other live ones that serve what this one does.
SELECT count(*), count(*) FILTER (WHERE id <> :worker AND expires_at > :now
    AND (names, coalesce(queues, '')) = (
        SELECT names, coalesce(queues, '') FROM handloom_workers WHERE id = :worker
    )
) FROM handloom_workers;

-- name: expired prepared
-- Also those last seen more than a second from now, which shows that the clock was set back.
SELECT id, expires_at - seen_at, CASE WHEN missed_since >= seen_at THEN :now - missed_since END,
    seen_at > :now
FROM handloom_workers WHERE (expires_at <= :now OR seen_at > :now + 1000000) AND id <> :worker;

-- name: restart_leases
UPDATE handloom_workers
SET seen_at = :now, expires_at = :now + expires_at - seen_at, missed_since = NULL
WHERE id IN (SELECT id FROM handloom_workers WHERE id @in(:workers) @skip_locked);

-- name: note_missed
UPDATE handloom_workers SET missed_since = :now - :watched
WHERE id IN (SELECT id FROM handloom_workers WHERE id @in(:workers) @skip_locked);

-- name: lock_expired
SELECT id FROM handloom_workers WHERE id @in(:workers) AND expires_at <= :now @skip_locked;

-- name: await_claims sqlite noop
-- SQLite has one writer at a time, so no claim can be under way.

-- name: await_claims postgres
-- A claim shares its worker's row until it commits, even if its connection has gone.
SELECT 1 FROM handloom_workers WHERE id = :worker FOR UPDATE;

-- name: held
SELECT id, token, worker FROM handloom_jobs WHERE state = 'running' AND worker @in(:workers);

-- name: remove
DELETE FROM handloom_workers WHERE id @in(:workers);

-- name: report prepared
INSERT INTO handloom_throughput (minute, worker, succeeded, failed, retried)
VALUES (:now / 60000000 * 60000000, :worker, :succeeded, :failed, :retried)
ON CONFLICT (minute, worker) DO UPDATE SET
    succeeded = handloom_throughput.succeeded + excluded.succeeded,
    failed = handloom_throughput.failed + excluded.failed,
    retried = handloom_throughput.retried + excluded.retried;
