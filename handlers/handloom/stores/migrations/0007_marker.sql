-- name: marker sqlite
-- Tools that drop the tables they do not know, as Alembic does, leave views alone. So this one
-- tells a store that lost its tables from a new one.
CREATE VIEW IF NOT EXISTS handloom_marker AS SELECT 1 AS present;

-- name: marker postgres
-- Here it also makes DROP TABLE fail, which rolls the tool's whole migration back. It depends on
-- the table and on none of its columns, so those can still be changed.
CREATE OR REPLACE VIEW handloom_marker AS SELECT CAST('handloom_jobs' AS regclass) AS protects;
