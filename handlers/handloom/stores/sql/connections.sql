-- name: process postgres
SELECT pid, CAST(date_part('epoch', backend_start) AS text)
FROM pg_stat_get_activity(pg_backend_pid());

-- name: end_process postgres
SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity($1)
WHERE CAST(date_part('epoch', backend_start) AS text) = $2;

-- name: is_working postgres
-- $1 is the server process, or 0 behind a pooler, where the statement is known only by its text,
-- $2, and by having run for $3 seconds.
-- Waiting for the client or for a standby that is gone is not work.
SELECT 1 FROM pg_catalog.pg_stat_activity
WHERE state NOT LIKE 'idle%' AND datname = current_database()
    AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite', 'SyncRep')
    AND CASE WHEN $1 > 0 THEN pid = $1 ELSE
        starts_with($2, query) AND query_start < now() - make_interval(secs => $3)
    END;

-- name: snapshot postgres
-- It changes whenever a transaction that wrote has ended.
SELECT CAST(pg_current_snapshot() AS text);

-- name: workers postgres
SELECT count(*) FROM handloom_workers;

-- name: ended postgres prepared
SELECT id FROM json_array_elements_text(CAST(:transactions AS text)::json) AS id
WHERE pg_visible_in_snapshot(CAST(id AS xid8), pg_current_snapshot());

-- name: notify postgres prepared
-- A transaction that writes nothing else does not wait for the disk.
SELECT CAST(pg_notify('handloom', payload) AS text)
FROM json_array_elements_text(CAST(:payloads AS text)::json) AS payload;
