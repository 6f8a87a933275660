-- name: recall
SELECT result FROM handloom_actions WHERE id = :id;

-- name: remember
INSERT INTO handloom_actions (id, done_at, result) VALUES (:id, :now, :result);

-- name: forget
DELETE FROM handloom_actions WHERE id IN (
    SELECT id FROM handloom_actions WHERE done_at < :now - :kept @skip_locked
);
