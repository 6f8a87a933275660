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

-- name: running_by_group prepared
SELECT group_key, count(*) FROM handloom_jobs
WHERE group_key @in(:groups) AND state = 'running' AND name @in(:names) GROUP BY group_key;

-- name: running_without_group prepared
-- As a part of the query above that a parameter turns off, it would have that planned every time.
SELECT '', count(*) FROM handloom_jobs
WHERE state = 'running' AND name @in(:names) AND group_key IS NULL;

-- name: recent_group_starts prepared
SELECT group_key, CAST(sum(starts) AS bigint) FROM handloom_reminders
WHERE group_key @in(:groups) AND name = :name AND starts > 0
    AND due_at > :now AND due_at <= :now + 2 * CAST(:period AS bigint) + 1000000
GROUP BY group_key;
