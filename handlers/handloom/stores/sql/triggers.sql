-- Where all of a trigger's columns are read, they come in the order of StoredTrigger's fields.

-- name: earliest prepared
-- Hops from one job's name to the next, so that its cost is the same however many triggers each has.
WITH RECURSIVE names (job) AS (
    SELECT (SELECT job FROM handloom_triggers WHERE due_at IS NOT NULL ORDER BY job, due_at LIMIT 1)
    UNION ALL
    SELECT (
        SELECT t.job FROM handloom_triggers AS t
        WHERE t.due_at IS NOT NULL AND t.job > names.job ORDER BY t.job, t.due_at LIMIT 1
    ) FROM names WHERE names.job IS NOT NULL
)
SELECT :now, job, (
    SELECT t.due_at FROM handloom_triggers AS t
    WHERE t.job = names.job AND t.due_at IS NOT NULL ORDER BY t.due_at LIMIT 1
) FROM names;

-- name: take_due
-- The row lock is what makes a tick one job: whoever holds it also moves the trigger on.
SELECT
    t.job, t.name, t.timetable, t.after_completion, t.misfire, t.overlap, t.queue, t.max_attempts,
    t.contract, t.priority, t.group_key, t.instance, t.context, t.data, t.payload, t.added_at,
    t.paused, t.next_at, t.due_at, t.last_at, t.last_job_id, t.error,
    (
        SELECT j.id FROM handloom_jobs AS j
        WHERE j.trigger_name = t.name AND j.name IN (t.job, t.job || @mark)
            AND j.finished_at IS NULL
        LIMIT 1
    )
FROM handloom_triggers AS t
WHERE t.job = :job AND t.due_at <= :horizon ORDER BY t.due_at LIMIT :most @skip_locked;

-- name: take
SELECT
    job, name, timetable, after_completion, misfire, overlap, queue, max_attempts,
    contract, priority, group_key, instance, context, data, payload, added_at,
    paused, next_at, due_at, last_at, last_job_id, error
FROM handloom_triggers WHERE job @in(:jobs) AND name = :name ORDER BY job @lock;

-- name: awaiting_completion
SELECT t.job, t.name
FROM @rows(:keys, job text, name text) AS finished
CROSS JOIN handloom_triggers AS t
WHERE t.job @is(finished.job) AND t.name @is(finished.name) AND t.after_completion
    AND t.next_at IS NULL;

-- name: page
SELECT
    t.job, t.name, t.timetable, t.after_completion, t.misfire, t.overlap, t.queue, t.max_attempts,
    t.contract, t.priority, t.group_key, t.instance, t.context, t.data, t.payload, t.added_at,
    t.paused, t.next_at, t.due_at, t.last_at, t.last_job_id, t.error,
    (SELECT j.state FROM handloom_jobs AS j WHERE j.id = t.last_job_id)
FROM handloom_triggers AS t
WHERE (t.job, t.name) >= (:job, :name)
ORDER BY t.job, t.name LIMIT :most;

-- name: put
INSERT INTO handloom_triggers (
    job, name, timetable, after_completion, misfire, overlap, queue, max_attempts,
    contract, priority, group_key, instance, context, data, payload, added_at,
    paused, next_at, due_at, last_at, last_job_id, error
) VALUES (
    :job, :name, :timetable, :after_completion, :misfire, :overlap, :queue, :max_attempts,
    :contract, :priority, :group_key, :instance, :context, :data, :payload, :added_at,
    :paused, :next_at, :due_at, :last_at, :last_job_id, :error
) ON CONFLICT (job, name) DO UPDATE SET
    timetable = excluded.timetable, after_completion = excluded.after_completion,
    misfire = excluded.misfire, overlap = excluded.overlap, queue = excluded.queue,
    max_attempts = excluded.max_attempts, contract = excluded.contract,
    priority = excluded.priority, group_key = excluded.group_key, instance = excluded.instance,
    context = excluded.context, data = excluded.data, payload = excluded.payload,
    added_at = excluded.added_at, paused = excluded.paused, next_at = excluded.next_at,
    due_at = excluded.due_at, last_at = excluded.last_at, last_job_id = excluded.last_job_id,
    error = excluded.error
WHERE :replace RETURNING job;

-- name: advance
UPDATE handloom_triggers AS t
SET queue = moved.queue, next_at = moved.next_at, due_at = moved.due_at, last_at = moved.last_at,
    last_job_id = moved.last_job_id, error = moved.error
FROM @rows(:moved, job text, name text, queue text, next_at bigint, due_at bigint,
    last_at bigint, last_job_id text, error text) AS moved
WHERE t.job @is(moved.job) AND t.name @is(moved.name);

-- name: remove
DELETE FROM handloom_triggers WHERE job @in(:jobs) AND name = :name RETURNING job;

-- name: remove_all
DELETE FROM handloom_triggers WHERE job @in(:jobs);
