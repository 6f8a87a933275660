-- Where all of a record's columns are read or written, they come in the order of its fields.

-- name: load prepared
SELECT place, kind, name, position, state, attempts, started_at, finished_at, wakes_at,
    resumes_here, contract, error_type, error, traceback, request, result
FROM handloom_steps WHERE job_id = :id ORDER BY position;

-- name: write counted prepared
-- Matching the token shuts out a worker that lost its lease. The shared lock keeps the job from
-- being taken away before this commits, so whoever runs it next sees the record.
INSERT INTO handloom_steps AS stored (
    job_id, place, kind, name, position, state, attempts, started_at, finished_at, wakes_at,
    resumes_here, contract, error_type, error, traceback, request, result
)
SELECT job_id, place, kind, name, position, state, attempts, started_at, finished_at,
    wakes_at, resumes_here, contract, error_type, error, traceback, request, result
FROM @rows(:records,
    job_id text, token bigint, place text, kind text, name text, position bigint,
    state text, attempts bigint, started_at bigint, finished_at bigint, wakes_at bigint,
    resumes_here boolean, contract text, error_type text, error text, traceback text, request text,
    result text) AS call
WHERE EXISTS (
    SELECT 1 FROM handloom_jobs AS job
    WHERE job.id = call.job_id AND job.token = call.token AND coalesce(job.state, '') = 'running'
    @share
)
ON CONFLICT (job_id, position) DO UPDATE SET
    state = excluded.state, attempts = excluded.attempts, started_at = excluded.started_at,
    finished_at = excluded.finished_at, wakes_at = excluded.wakes_at, resumes_here = false,
    contract = excluded.contract, error_type = excluded.error_type, error = excluded.error,
    traceback = excluded.traceback, request = excluded.request, result = excluded.result
WHERE stored.state = 'waiting' OR stored.resumes_here;

-- name: find prepared
SELECT place, kind, name, position, state, attempts, started_at, finished_at, wakes_at,
    resumes_here, contract, error_type, error, traceback, request, result
FROM handloom_steps
WHERE job_id = :id AND position = :position
    AND EXISTS (
        SELECT 1 FROM handloom_jobs AS job
        WHERE job.id = :id AND job.token = :token AND coalesce(job.state, '') = 'running'
    );

-- name: adopt
UPDATE handloom_jobs SET name = :name, contract = :contract
WHERE id = :id AND token = :token AND coalesce(state, '') = 'running';

-- name: resume_at
UPDATE handloom_steps SET resumes_here = true
WHERE job_id = :id AND position = :position;

-- name: end_pauses
UPDATE handloom_steps SET wakes_at = :now
WHERE job_id @in(:ids) AND kind <> 'receive' AND state = 'waiting' AND wakes_at > :now;

-- name: erase
DELETE FROM handloom_steps WHERE job_id @in(:ids);

-- name: erase_progress
UPDATE handloom_jobs SET progress = NULL WHERE id @in(:ids);
