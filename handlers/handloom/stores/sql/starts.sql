-- name: count
INSERT INTO handloom_starts (name, expires_at, starts) VALUES (:name, :expires_at, :starts)
ON CONFLICT (name, expires_at) DO UPDATE SET starts = handloom_starts.starts + excluded.starts;

-- name: uncount
UPDATE handloom_starts SET starts = starts - :starts
WHERE name = :name AND expires_at = :expires_at AND starts >= :starts;

-- name: forget
DELETE FROM handloom_starts WHERE name = :name
    AND (expires_at <= :now OR expires_at > :now + 2 * CAST(:period AS bigint) + 1000000);

-- name: count_groups prepared
INSERT INTO handloom_reminders (name, group_key, instance, due_at, starts)
SELECT :name, group_key, '', :expires_at, starts
FROM @rows(:groups, group_key text, starts bigint) AS given WHERE true
ON CONFLICT (group_key, name, due_at) WHERE starts > 0
DO UPDATE SET starts = handloom_reminders.starts + excluded.starts;

-- name: uncount_groups
UPDATE handloom_reminders SET starts = starts - :starts
WHERE group_key @in(:groups) AND name = :name AND due_at = :expires_at AND starts > 0;
