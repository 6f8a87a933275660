-- name: strands sqlite
-- A skip scan downwards from a priority and a strand, with one probe for each strand. The least
-- bigint makes the probe land past the strand instead of walking through it.
WITH RECURSIVE tails (tail) AS (
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_ranked
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND (priority, strand, run_at) < (:priority, :strand, -9223372036854775807)
        ORDER BY priority DESC, strand DESC LIMIT 1
    )
    UNION ALL
    SELECT (
        SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_ranked
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND (priority, strand, run_at) < (+last.priority, +last.strand, -9223372036854775807)
        ORDER BY priority DESC, strand DESC LIMIT 1
    ) FROM tails CROSS JOIN handloom_jobs AS last ON last.rowid = tail
    LIMIT :limit
)
SELECT json_group_array(json_array(priority, strand, instance, mutex, CASE WHEN :depth > 0 THEN json((
    SELECT json_array(min(run_at), count(*)) FROM (
        SELECT run_at FROM handloom_jobs INDEXED BY handloom_jobs_ranked
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND priority = found.priority AND strand = found.strand
        ORDER BY run_at LIMIT :depth
    )
)) END))
FROM tails CROSS JOIN handloom_jobs AS found ON found.rowid = tail;

-- name: strands postgres prepared
-- With the lane's oldest time, the index alone rules out the jobs that left it before then.
WITH RECURSIVE tails AS (
    (
        SELECT priority, strand, instance, mutex FROM handloom_jobs
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND (priority, strand) < (:priority, :strand) AND run_at >= :oldest
        ORDER BY priority DESC, strand DESC LIMIT 1
    )
    UNION ALL
    SELECT tail.* FROM tails AS last, LATERAL (
        SELECT priority, strand, instance, mutex FROM handloom_jobs
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND (priority, strand) < (last.priority, last.strand) AND run_at >= :oldest
        ORDER BY priority DESC, strand DESC LIMIT 1
    ) AS tail
)
SELECT coalesce(json_agg(json_build_array(priority, strand, instance, mutex, CASE WHEN :depth > 0 THEN (
    SELECT json_build_array(min(run_at), count(*)) FROM (
        SELECT run_at FROM handloom_jobs
        WHERE state = 'pending' AND lane <> '' AND name = :name AND queue = :queue AND lane = :lane
            AND priority = found.priority AND strand = found.strand AND run_at >= :oldest
        ORDER BY run_at LIMIT :depth
    ) AS front
) END)), '[]')::text
FROM (SELECT * FROM tails LIMIT :limit) AS found;
