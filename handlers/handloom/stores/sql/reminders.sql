-- name: add prepared
INSERT INTO handloom_reminders (name, group_key, instance, due_at, starts)
SELECT name, group_key, instance, :now, 0
FROM @rows(:keys, name text, group_key text, instance text) AS given;

-- name: add_for_jobs
INSERT INTO handloom_reminders (name, group_key, instance, due_at, starts)
SELECT replace(name, @mark, ''), coalesce(group_key, ''), coalesce(instance, ''), :now + :delay, 0
FROM handloom_jobs WHERE id @in(:ids);

-- name: earliest prepared
SELECT :now, name, (
    SELECT due_at FROM handloom_reminders
    WHERE name = given.name AND due_at >= :since AND instance >= ''
    ORDER BY due_at LIMIT 1
) FROM @rows(:names, name text) AS given;

-- name: take sqlite
DELETE FROM handloom_reminders WHERE rowid IN (
    SELECT rowid FROM handloom_reminders
    WHERE name = :name AND due_at BETWEEN :since AND :now AND instance >= ''
    ORDER BY due_at LIMIT :limit
) RETURNING group_key, instance;

-- name: take postgres prepared
DELETE FROM handloom_reminders WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM handloom_reminders
    WHERE name = :name AND due_at BETWEEN :since AND :now AND instance >= ''
    ORDER BY due_at LIMIT :limit FOR UPDATE SKIP LOCKED
)) RETURNING group_key, instance;
