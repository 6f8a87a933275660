-- name: failures
-- Groups failures by error, however many there are. Only a job that fails pays for it.
CREATE INDEX handloom_jobs_failures ON handloom_jobs (name, coalesce(error_type, ''), moment, id)
WHERE state = 'failed';
