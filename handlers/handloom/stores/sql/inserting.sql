-- name: alike sqlite wakes
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, data, instance,
    mutex, trigger_name, tick_at, batch_id, linked, trace, created_at, run_at, state
)
SELECT key, value,
    :name, :queue, :contract, :max_attempts, :context, :priority, :group_key, :data, :instance,
    :mutex, :trigger_name, :tick_at, :batch_id, :linked, :trace, :now, due,
    coalesce(:state, CASE WHEN due <= :now THEN 'pending' ELSE 'scheduled' END)
FROM (SELECT coalesce(:run_at, :now + :delay) AS due), json_each(:jobs);

-- name: alike postgres prepared wakes
-- Splitting text is several times as fast as parsing JSON.
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, data,
    instance, mutex, trigger_name, tick_at, batch_id, linked, trace, created_at, run_at, state
)
SELECT unnest(string_to_array(:ids, @separator)),
    nullif(unnest(string_to_array(:payloads, @separator)), ''),
    :name, :queue, :contract, :max_attempts, :context, :priority, :group_key, :data,
    :instance, :mutex, :trigger_name, :tick_at, :batch_id, :linked, :trace, :now, due,
    coalesce(:state, CASE WHEN due <= :now THEN 'pending' ELSE 'scheduled' END)
FROM (SELECT coalesce(:run_at, :now + :delay) AS due OFFSET 0) AS times;

-- name: one sqlite wakes
-- A job with no options, whose caller is waiting for this alone.
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, created_at, run_at, state
)
VALUES (:id, :payload, :name, :queue, :contract, :max_attempts, :context, :now, :now, 'pending');

-- name: one postgres prepared wakes
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, created_at, run_at, state
)
VALUES (:id, :payload, :name, :queue, :contract, :max_attempts, :context, :now, :now, 'pending');

-- name: various prepared
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, unique_key,
    data, instance, mutex, trigger_name, tick_at, batch_id, linked, trace, error,
    created_at, run_at, finished_at, state
)
SELECT id, payload, name, queue, contract, max_attempts, context, priority, group_key, unique_key,
    data, instance, mutex, trigger_name, tick_at, batch_id, linked, trace, error,
    :now,
    coalesce(run_at, :now + delay),
    CASE WHEN state = 'skipped' THEN :now END,
    coalesce(
        state, CASE WHEN coalesce(run_at, :now + delay) <= :now THEN 'pending' ELSE 'scheduled' END
    )
FROM @rows(:jobs,
    id text, payload text, name text, queue text, contract text, max_attempts bigint, context text,
    delay bigint, run_at bigint, priority bigint, group_key text, unique_key text, data text,
    instance text, mutex text, trigger_name text, tick_at bigint, batch_id text, linked boolean,
    trace text, state text, error text) AS job
WHERE true
ON CONFLICT (unique_key, name, coalesce(group_key, ''))
    WHERE unique_key IS NOT NULL AND started_at IS NULL AND finished_at IS NULL
    DO NOTHING
RETURNING id;

-- name: holders
-- The lock keeps claims off the job until this transaction ends, but not other duplicates.
SELECT wanted.id, (
    SELECT id FROM handloom_jobs
    WHERE unique_key = wanted.unique_key AND name = wanted.name
        AND coalesce(group_key, '') = coalesce(wanted.group_key, '')
        AND started_at IS NULL AND finished_at IS NULL
    @share
)
FROM @rows(:jobs, id text, unique_key text, name text, group_key text) AS wanted;

-- name: present
SELECT id FROM handloom_jobs WHERE id @in(:ids);
