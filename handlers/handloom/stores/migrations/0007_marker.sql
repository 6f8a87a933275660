-- name: marker sqlite
-- Tools that drop the tables they do not know, as Alembic does, leave views alone. So this one
-- tells a store that lost its tables from a new one.
CREATE VIEW IF NOT EXISTS handloom_marker AS SELECT 1 AS present;

-- name: marker postgres
CREATE OR REPLACE VIEW handloom_marker AS SELECT 1 AS present;
