-- name: expired
SELECT id FROM handloom_jobs
WHERE state = :state AND name = :name AND queue = :queue AND lane = '' AND moment <= :before
ORDER BY moment, id LIMIT :limit @skip_locked;

-- name: has_old_throughput
SELECT 1 FROM handloom_throughput WHERE minute < :before LIMIT 1;

-- name: forget_throughput
DELETE FROM handloom_throughput WHERE minute < :before;
