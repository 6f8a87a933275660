-- name: save
-- It passes over a job that is locked, since the next report will do as well.
UPDATE handloom_jobs SET progress = report.progress
FROM @rows(:reports, id text, token bigint, progress text) AS report
WHERE handloom_jobs.id @is(report.id) AND handloom_jobs.token = report.token
    AND coalesce(state, '') = 'running'
    AND EXISTS (SELECT 1 FROM handloom_jobs AS free WHERE free.id = report.id @skip_written);

-- name: load
SELECT progress FROM handloom_jobs WHERE id = :id;
