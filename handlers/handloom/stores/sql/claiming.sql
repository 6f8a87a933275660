-- name: promote sqlite
UPDATE handloom_jobs SET state = 'pending' WHERE rowid IN (
    SELECT rowid FROM handloom_jobs
    WHERE state = 'scheduled' AND name = :name AND queue = :queue AND lane = '' AND moment <= :now
    ORDER BY moment, id LIMIT :limit
);

-- name: promote postgres
UPDATE handloom_jobs SET state = 'pending', arrived_in = @transaction WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM handloom_jobs
    WHERE state = 'scheduled' AND name = :name AND queue = :queue AND lane = ''
        AND (moment, id) >= (:oldest, :first_id) AND moment <= :now
    ORDER BY moment, id LIMIT :limit FOR UPDATE SKIP LOCKED
));
