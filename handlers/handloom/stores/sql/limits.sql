-- name: contended sqlite noop
-- SQLite has one writer at a time, so no other claim can be under way.

-- name: contended postgres prepared
-- Whoever holds a limit's lock is claiming under it at this moment, so there is no use in waiting.
SELECT value FROM json_array_elements_text(CAST(:keys AS text)::json)
WHERE NOT pg_try_advisory_xact_lock(hashtextextended('handloom limit ' || value, 0));

-- name: running_by_name prepared
SELECT name, instance, mutex, count(*) FROM handloom_jobs
WHERE state = 'running' AND name @in(:names) GROUP BY name, instance, mutex;

-- name: running_by_queue
SELECT queue, count(*) FROM handloom_jobs
WHERE state = 'running' AND queue @in(:queues) GROUP BY queue;

-- name: recent_starts
-- Starts that would count for much longer than the period were noted by a clock that ran ahead.
SELECT recent.name, CAST(sum(starts) AS bigint), min(expires_at) - :now
FROM @rows(:periods, name text, period bigint) AS rate CROSS JOIN handloom_starts AS recent
WHERE recent.name @is(rate.name) AND expires_at > :now AND expires_at <= :now + 2 * period + 1000000
GROUP BY recent.name;

-- name: record_starts
INSERT INTO handloom_starts (name, expires_at, starts) VALUES (:name, :expires_at, :starts)
ON CONFLICT (name, expires_at) DO UPDATE SET starts = handloom_starts.starts + excluded.starts;

-- name: uncount_starts
UPDATE handloom_starts SET starts = starts - :starts
WHERE name = :name AND expires_at = :expires_at AND starts >= :starts;

-- name: forget_starts
DELETE FROM handloom_starts WHERE name = :name
    AND (expires_at <= :now OR expires_at > :now + 2 * CAST(:period AS bigint) + 1000000);

-- name: running_by_group prepared
SELECT group_key, count(*) FROM handloom_jobs
WHERE group_key @in(:groups) AND state = 'running' AND name @in(:names) GROUP BY group_key
UNION ALL
SELECT '', count(*) FROM handloom_jobs
WHERE :ungrouped AND state = 'running' AND name @in(:names) AND group_key IS NULL;

-- name: recent_group_starts prepared
SELECT group_key, CAST(sum(starts) AS bigint) FROM handloom_reminders
WHERE group_key @in(:groups) AND name = :name AND starts > 0
    AND due_at > :now AND due_at <= :now + 2 * CAST(:period AS bigint) + 1000000
GROUP BY group_key;

-- name: record_group_starts prepared
INSERT INTO handloom_reminders (name, group_key, instance, due_at, starts)
SELECT :name, group_key, '', :expires_at, starts
FROM @rows(:groups, group_key text, starts bigint) AS given WHERE true
ON CONFLICT (group_key, name, due_at) WHERE starts > 0
DO UPDATE SET starts = handloom_reminders.starts + excluded.starts;

-- name: uncount_group_starts
UPDATE handloom_reminders SET starts = starts - :starts
WHERE group_key @in(:groups) AND name = :name AND due_at = :expires_at AND starts > 0;
