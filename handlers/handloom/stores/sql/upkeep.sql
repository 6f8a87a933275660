-- name: needs_vacuum postgres
-- A vacuum reads every index whole, so a larger table gets a longer pause: ten seconds for each
-- million rows keeps all workers together to a small share of one core.
SELECT 1 FROM pg_class
WHERE oid = CAST('handloom_jobs' AS regclass) AND pg_has_role(relowner, 'USAGE')
    AND pg_stat_get_dead_tuples(oid) >= :dead
    AND greatest(pg_stat_get_last_vacuum_time(oid), pg_stat_get_last_autovacuum_time(oid), 'epoch')
        < statement_timestamp() - make_interval(secs => greatest(:pause, reltuples / 100000));

-- name: data_version sqlite
-- It changes whenever another connection has committed.
PRAGMA data_version;
