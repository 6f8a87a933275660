-- name: heads sqlite
-- The first job in each of these lines.
SELECT json_group_array(json_array(
    place, job.id, line.instance, state, job.name, queue, lane, priority, strand
))
FROM @rows(:lines, name text, instance text) AS line CROSS JOIN handloom_jobs AS job ON job.rowid = (
    SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_lines
    WHERE coalesce(instance, '') = line.instance AND name = line.name AND place IS NOT NULL
        AND finished_at IS NULL AND (place = 0 OR coalesce(state, '') <> 'waiting')
    ORDER BY place, id LIMIT 1
);

-- name: heads postgres prepared
SELECT coalesce(json_agg(json_build_array(
    place, id, line.instance, state, line.name, queue, lane, priority, strand
)), '[]')::text
FROM @rows(:lines, name text, instance text) AS line, LATERAL (
    SELECT place, id, state, queue, lane, priority, strand FROM handloom_jobs
    WHERE coalesce(instance, '') = line.instance AND name = line.name AND place IS NOT NULL
        AND finished_at IS NULL AND (place = 0 OR coalesce(state, '') <> 'waiting')
    ORDER BY place, id LIMIT 1
) AS job;

-- name: first_parked sqlite
-- A subquery's LIMIT cannot differ from row to row, so all these groups have the same.
SELECT job.id, given.group_key FROM @rows(:groups, name text, queue text, group_key text) AS given
CROSS JOIN handloom_jobs AS job ON job.rowid IN (
    SELECT rowid FROM handloom_jobs INDEXED BY handloom_jobs_parked
    WHERE coalesce(group_key, '') = given.group_key AND name = given.name AND queue = given.queue
        AND refused_by = '!group ' AND coalesce(state, '') = 'pending'
    ORDER BY priority DESC, run_at, id LIMIT :each
);

-- name: first_parked postgres prepared
SELECT job.id, given.group_key
FROM @rows(:groups, name text, queue text, group_key text) AS given, LATERAL (
    SELECT id FROM handloom_jobs
    WHERE coalesce(group_key, '') = given.group_key AND name = given.name AND queue = given.queue
        AND refused_by = '!group ' AND coalesce(state, '') = 'pending'
    ORDER BY priority DESC, run_at, id LIMIT :each
) AS job;

-- name: in_strands sqlite
-- A plain lane is all one strand, and is not in the index of the others.
SELECT job.id FROM @rows(:plain, name text, queue text) AS source
CROSS JOIN handloom_jobs AS job INDEXED BY handloom_jobs_lanes
WHERE job.state = 'pending' AND job.name = source.name AND job.queue = source.queue
    AND job.lane = ''
UNION ALL
SELECT job.id FROM @rows(:ranked, name text, queue text, lane text, priority bigint, strand text)
    AS source
CROSS JOIN handloom_jobs AS job INDEXED BY handloom_jobs_ranked
WHERE job.state = 'pending' AND job.lane <> '' AND job.name = source.name
    AND job.queue = source.queue AND job.lane = source.lane AND job.priority = source.priority
    AND job.strand = source.strand
LIMIT :limit;

-- name: in_strands postgres prepared
SELECT job.id FROM @rows(:plain, name text, queue text) AS source, LATERAL (
    SELECT id FROM handloom_jobs
    WHERE state = 'pending' AND name = source.name AND queue = source.queue AND lane = ''
    ORDER BY moment, id LIMIT :limit
) AS job
UNION ALL
SELECT job.id
FROM @rows(:ranked, name text, queue text, lane text, priority bigint, strand text) AS source,
LATERAL (
    SELECT id FROM handloom_jobs
    WHERE state = 'pending' AND lane <> '' AND name = source.name AND queue = source.queue
        AND lane = source.lane AND priority = source.priority AND strand = source.strand
    ORDER BY run_at, id LIMIT :limit
) AS job
LIMIT :limit;

-- name: set_lane sqlite
-- `lane` follows `refused_by`. Only a job with a place can wait for its turn in a line.
UPDATE handloom_jobs SET refused_by = :mark
WHERE id @in(:ids) AND coalesce(state, '') = 'pending' AND (place IS NOT NULL OR NOT :in_line)
RETURNING id;

-- name: set_lane postgres prepared
UPDATE handloom_jobs SET refused_by = :mark, arrived_in = @transaction WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM handloom_jobs
    WHERE id @in(:ids) AND coalesce(state, '') = 'pending' AND (place IS NOT NULL OR NOT :in_line)
    FOR UPDATE SKIP LOCKED
))
RETURNING id;
