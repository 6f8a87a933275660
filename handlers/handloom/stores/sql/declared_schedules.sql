-- name: declarations
SELECT job, declared, replaced, contested_at FROM handloom_declared_schedules WHERE job @in(:jobs);

-- name: declare
-- Without a WHERE, SQLite would read ON as the start of a join.
INSERT INTO handloom_declared_schedules (job, declared, replaced, contested_at)
SELECT job, declared, replaced, contested_at
FROM @rows(:rows, job text, declared text, replaced text, contested_at bigint) AS given WHERE true
ON CONFLICT (job) DO UPDATE SET
    declared = excluded.declared, replaced = excluded.replaced, contested_at = excluded.contested_at;
