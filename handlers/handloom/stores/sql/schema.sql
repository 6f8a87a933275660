-- name: tables sqlite
-- Each with the schema that holds it, if that is not the store's own.
SELECT name, NULL FROM sqlite_master WHERE type IN ('table', 'view') AND name GLOB 'handloom_*';

-- name: tables postgres
-- Reading the catalog as a table sees what another session created while we waited for the lock.
SELECT CAST(relname AS text), CAST(nullif(nspname, current_schema()) AS text)
FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname >= 'handloom_' AND relname < 'handloom`' AND relkind IN ('r', 'p', 'v')
    AND nspname = ANY(current_schemas(false));

-- name: set_up
CREATE TABLE IF NOT EXISTS handloom_migrations (
    name @key NOT NULL PRIMARY KEY,
    applied_at bigint NOT NULL
);

-- name: applied
SELECT name FROM handloom_migrations;

-- name: record
INSERT INTO handloom_migrations (name, applied_at) VALUES (:name, :now);

-- name: set_up_additions
CREATE TABLE IF NOT EXISTS handloom_additions (
    name @key NOT NULL PRIMARY KEY,
    applied_at bigint NOT NULL
);

-- name: added
SELECT name FROM handloom_additions;

-- name: record_addition
INSERT INTO handloom_additions (name, applied_at) VALUES (:name, :now);

-- name: take_index_turn postgres
SELECT pg_try_advisory_xact_lock(hashtextextended('handloom indexes', 0));

-- name: index_is_valid postgres
SELECT indisvalid FROM pg_catalog.pg_index WHERE indexrelid = to_regclass(
    quote_ident(current_schema()) || '.' || :name
);

-- name: allow_idling postgres
SET LOCAL idle_in_transaction_session_timeout = 0;

-- name: identity sqlite
SELECT file FROM pragma_database_list WHERE name = 'main';

-- name: own_schema postgres
SELECT CAST(CAST(relnamespace AS regnamespace) AS text) FROM pg_catalog.pg_class
WHERE oid = to_regclass('handloom_jobs');

-- name: identity postgres
-- The server, the database and the table. It needs no privilege and no snapshot, tells a copy from
-- its original, and cannot fail, which would abort the application's transaction. Then the id of
-- that transaction.
SELECT @identity, CASE WHEN NOT pg_is_in_recovery() THEN CAST(pg_current_xact_id() AS text) END;
