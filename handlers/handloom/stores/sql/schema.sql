-- name: is_set_up sqlite
SELECT 1 FROM sqlite_master WHERE name = 'handloom_migrations';

-- name: is_set_up postgres
-- Reading the catalog as a table sees what another session created while we waited for the lock.
SELECT 1 FROM pg_catalog.pg_class
WHERE relname = 'handloom_migrations' AND pg_catalog.pg_table_is_visible(oid);

-- name: set_up
CREATE TABLE IF NOT EXISTS handloom_migrations (
    name @key NOT NULL PRIMARY KEY,
    -- Random, so that the first row tells this store from any other.
    id text NOT NULL,
    applied_at bigint NOT NULL
);

-- name: applied
SELECT name FROM handloom_migrations;

-- name: record
INSERT INTO handloom_migrations (name, id, applied_at) VALUES (:name, :id, :now);

-- name: identity sqlite
SELECT file FROM pragma_database_list WHERE name = 'main';

-- name: identity postgres
SELECT CAST(current_database() AS text), id FROM handloom_migrations ORDER BY name LIMIT 1;
