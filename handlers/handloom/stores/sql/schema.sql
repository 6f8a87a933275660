-- name: is_set_up sqlite
SELECT 1 FROM sqlite_master WHERE name = 'handloom_migrations';

-- name: is_set_up postgres
-- Reading the catalog as a table sees what another session created while we waited for the lock.
SELECT 1 FROM pg_catalog.pg_class
WHERE relname = 'handloom_migrations' AND pg_catalog.pg_table_is_visible(oid);

-- name: set_up
CREATE TABLE IF NOT EXISTS handloom_migrations (
    name @key NOT NULL PRIMARY KEY,
    applied_at bigint NOT NULL
);

-- name: applied
SELECT name FROM handloom_migrations;

-- name: record
INSERT INTO handloom_migrations (name, applied_at) VALUES (:name, :now);

-- name: identity sqlite
SELECT file FROM pragma_database_list WHERE name = 'main';

-- name: identity postgres
-- The server, the database and the table. It needs no privilege and no snapshot, tells a copy from
-- its original, and cannot fail, which would abort the application's transaction.
SELECT concat_ws(
    ' ',
    CAST(date_part('epoch', pg_postmaster_start_time()) * 1000000 AS bigint),
    current_database(),
    CAST(to_regclass('handloom_jobs') AS oid)
);
