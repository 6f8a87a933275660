-- name: needs_vacuum postgres prepared
-- A vacuum reads every index whole, so a larger table gets a longer pause: ten seconds for each
-- million rows keeps all workers together to a small share of one core. So does a crowd, since each
-- of its connections must plan its statements again afterwards.
SELECT 1 FROM pg_class
WHERE oid = CAST('handloom_jobs' AS regclass) AND pg_has_role(relowner, 'USAGE')
    AND pg_stat_get_dead_tuples(oid) >= :dead
    AND NOT EXISTS (SELECT FROM pg_catalog.pg_stat_progress_vacuum WHERE relid = pg_class.oid)
    AND greatest(pg_stat_get_last_vacuum_time(oid), pg_stat_get_last_autovacuum_time(oid), 'epoch')
        < statement_timestamp() - make_interval(secs => greatest(
            :pause, reltuples / 100000, (SELECT count(*) / 2 FROM handloom_workers)
        ));

-- name: horizon postgres prepared
-- The next transaction's id, and that of the oldest one whose dead rows a vacuum would have to keep
-- for a transaction here, a standby or a replication slot.
SELECT next, next - greatest(
    (SELECT max(age(backend_xmin)) FROM pg_catalog.pg_stat_activity
        WHERE coalesce(datname, current_database()) = current_database()),
    (SELECT max(age(xmin)) FROM pg_catalog.pg_replication_slots),
    0
) FROM (SELECT CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text) AS bigint) AS next) AS now;

-- name: checkpoint_later sqlite
-- In pages, so 32 MB. One claim of jobs from many groups can change more than the usual 1,000, and
-- each would be copied from the log at once, only to be changed again.
PRAGMA wal_autocheckpoint = 8000;

-- name: data_version sqlite
-- It changes whenever another connection has committed.
PRAGMA data_version;
