-- name: alike sqlite wakes
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, data, instance,
    mutex, trigger_name, tick_at, batch_id, linked, trace,
    expires_at, expires_after, place, created_at, run_at, state
)
SELECT key, value,
    :name, :queue, :contract, :max_attempts, :context, :priority, :group_key, :data, :instance,
    :mutex, :trigger_name, :tick_at, :batch_id, :linked, :trace,
    :expires_at, :expires_after, CASE WHEN :ordered THEN :now END, :now, due,
    coalesce(:state, CASE WHEN due <= :now THEN 'pending' ELSE 'scheduled' END)
FROM (SELECT coalesce(:run_at, :now + :delay) AS due), json_each(:jobs);

-- name: alike postgres prepared wakes
-- Splitting text is several times as fast as parsing JSON. These jobs share a lane and a time, so
-- any one of them leads a worker's cursor to all, and most are spared an entry among the arrivals.
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, data,
    instance, mutex, trigger_name, tick_at, batch_id, linked, trace,
    expires_at, expires_after, place, arrived_in, created_at, run_at, state
)
SELECT id, nullif(payload, ''),
    :name, :queue, :contract, :max_attempts, :context, :priority, :group_key, :data,
    :instance, :mutex, :trigger_name, :tick_at, :batch_id, :linked, :trace,
    :expires_at, :expires_after, CASE WHEN :ordered THEN :now END,
    CASE WHEN to_go < 8 OR to_go % 8 = 0 THEN @transaction END, :now, due,
    coalesce(:state, CASE WHEN due <= :now THEN 'pending' ELSE 'scheduled' END)
FROM (SELECT coalesce(:run_at, :now + :delay) AS due OFFSET 0) AS times, (
    SELECT unnest(string_to_array(:ids, @separator)) AS id,
        unnest(string_to_array(:payloads, @separator)) AS payload,
        generate_series(CAST(:count AS integer) - 1, 0, -1) AS to_go
) AS given;

-- name: one prepared wakes
-- A job with no options, whose caller is waiting for this alone.
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, created_at, run_at, state
)
VALUES (:id, :payload, :name, :queue, :contract, :max_attempts, :context, :now, :now, 'pending');

-- name: one_if_store postgres
-- For the application's connection. With its schema the table is always found, so a changed
-- search_path stores nothing and does not abort the transaction.
INSERT INTO {schema}.handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, created_at, run_at, state
)
SELECT :id, :payload, :name, :queue, :contract, :max_attempts, :context, :now, :now, 'pending'
WHERE @identity = :identity
RETURNING CAST(arrived_in AS text);

-- name: various prepared
INSERT INTO handloom_jobs (
    id, payload, name, queue, contract, max_attempts, context, priority, group_key, unique_key,
    data, instance, mutex, trigger_name, tick_at, batch_id, linked, trace, error,
    expires_at, expires_after, debounced, place, unique_name, created_at, run_at, finished_at, state
)
SELECT id, payload, name, queue, contract, max_attempts, context, priority, group_key, unique_key,
    data, instance, mutex, trigger_name, tick_at, batch_id, linked, trace, error,
    expires_at, expires_after, debounced,
    CASE WHEN ordered THEN :now END,
    CASE WHEN unique_key IS NOT NULL THEN replace(name, @mark, '') END,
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
    trace text, state text, error text, expires_at bigint, expires_after bigint, ordered boolean,
    debounced boolean) AS job
WHERE true
ON CONFLICT DO NOTHING
RETURNING id;

-- name: holders
-- The lock keeps claims off the job until this transaction ends, but not other duplicates.
SELECT wanted.id, (
    SELECT id FROM handloom_jobs
    WHERE unique_key = wanted.unique_key AND name IN (wanted.name, wanted.name || @mark)
        AND coalesce(group_key, '') = coalesce(wanted.group_key, '')
        AND started_at IS NULL AND finished_at IS NULL
    LIMIT 1 @share
)
FROM @rows(:jobs, id text, unique_key text, name text, group_key text) AS wanted;

-- name: free_expired_keys
UPDATE handloom_jobs SET unique_key = NULL WHERE id @in(:ids) AND NOT @unexpired RETURNING id;

-- name: debounce
-- A job that is parked or refused gets a fresh look with its new payload. An expiry counts from
-- `run_at`, so the time by which the job is overdue is added, or that payload could arrive expired.
UPDATE handloom_jobs AS job SET
    name = later.name, payload = later.payload, contract = later.contract, context = later.context,
    data = later.data, trace = later.trace, expires_at = later.expires_at,
    expires_after = later.expires_after
        + CASE WHEN created_at + longest < :now THEN :now - created_at - longest ELSE 0 END,
    debounced = true, refused_by = NULL,
    place = coalesce(place, CASE WHEN later.ordered THEN :now END),
    run_at = CASE WHEN created_at + longest < :now + delay
        THEN created_at + longest ELSE :now + delay END,
    state = CASE WHEN created_at + longest <= :now THEN 'pending' ELSE 'scheduled' END,
    arrived_in = @transaction
FROM @rows(:jobs,
    id text, name text, payload text, contract text, context text, data text, trace text,
    expires_at bigint, expires_after bigint, ordered boolean, delay bigint, longest bigint) AS later
WHERE job.id @is(later.id);

-- name: erase_moved_payloads sqlite
DELETE FROM handloom_payloads WHERE job_id @in(:ids);

-- name: erase_moved_payloads postgres noop
-- A payload stays in its job's row.

-- name: present
SELECT id FROM handloom_jobs WHERE id @in(:ids);
