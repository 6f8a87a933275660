-- name: nodes prepared
SELECT id, graph, gate, extends, released, outcome,
    unsettled, succeeded, failed, cancelled, skipped
FROM handloom_nodes WHERE id @in(:ids);

-- name: extensions prepared
SELECT id, graph, gate, extends, released, outcome,
    unsettled, succeeded, failed, cancelled, skipped
FROM handloom_nodes WHERE extends @in(:ids);

-- name: children prepared
SELECT e.parent, n.id, n.graph, n.gate, n.extends, n.released, n.outcome,
    n.unsettled, n.succeeded, n.failed, n.cancelled, n.skipped
FROM handloom_edges AS e JOIN handloom_nodes AS n ON n.id @is(e.child)
WHERE e.parent @in(:ids);

-- name: states prepared
SELECT id, state FROM handloom_jobs WHERE id @in(:ids)
UNION ALL
SELECT id, outcome FROM handloom_nodes WHERE id @in(:ids) AND gate = 'batch';

-- name: link_jobs sqlite
UPDATE handloom_jobs SET linked = true WHERE id @in(:ids) RETURNING id, state;

-- name: link_jobs postgres prepared
-- Never waits: a worker that holds one of these rows may be waiting for the graph lock.
UPDATE handloom_jobs SET linked = true
WHERE id = ANY(ARRAY(SELECT id FROM handloom_jobs WHERE id @in(:ids) @skip_locked))
RETURNING id, state;

-- name: save_nodes prepared
INSERT INTO handloom_nodes (
    id, graph, gate, extends, released, outcome, unsettled, succeeded, failed, cancelled, skipped
)
SELECT * FROM @rows(:rows, id text, graph text, gate text, extends text, released boolean,
    outcome text, unsettled bigint, succeeded bigint, failed bigint, cancelled bigint,
    skipped bigint) AS r WHERE true
ON CONFLICT (id) DO UPDATE SET
    released = excluded.released, outcome = excluded.outcome, unsettled = excluded.unsettled,
    succeeded = excluded.succeeded, failed = excluded.failed, cancelled = excluded.cancelled,
    skipped = excluded.skipped;

-- name: insert_edges prepared
INSERT INTO handloom_edges (child, place, parent)
SELECT * FROM @rows(:rows, child text, place bigint, parent text) AS r;

-- name: add_to_graphs prepared
INSERT INTO handloom_graphs AS g (id, size, unsettled, succeeded, changed_at)
SELECT r.*, :now FROM @rows(:rows, id text, size bigint, unsettled bigint, succeeded bigint) AS r
WHERE true
ON CONFLICT (id) DO UPDATE SET
    size = g.size + excluded.size, unsettled = g.unsettled + excluded.unsettled,
    succeeded = g.succeeded + excluded.succeeded, changed_at = excluded.changed_at;

-- name: graphs prepared
SELECT id, size, unsettled, succeeded FROM handloom_graphs WHERE id @in(:ids);

-- name: move_nodes prepared
UPDATE handloom_nodes SET graph = :graph WHERE graph @in(:ids);

-- name: delete_graphs prepared
DELETE FROM handloom_graphs WHERE id @in(:ids);

-- name: release_jobs prepared
-- This and the next two pass over a job that was cancelled by a loose ending.
UPDATE handloom_jobs SET
    state = CASE WHEN run_at <= :now THEN 'pending' ELSE 'scheduled' END,
    -- Due from now, so that it neither jumps the queue nor looks as if it had lain in it.
    run_at = CASE WHEN run_at <= :now THEN :now ELSE run_at END,
    place = CASE WHEN place IS NOT NULL THEN :now END,
    finished_at = NULL, error = NULL, arrived_in = @transaction
WHERE id @in(:ids) AND coalesce(state, '') <> 'cancelled';

-- name: skip_jobs prepared
UPDATE handloom_jobs SET state = 'skipped', finished_at = :now, error = :reason
WHERE id @in(:ids) AND coalesce(state, '') <> 'cancelled';

-- name: hold_jobs
UPDATE handloom_jobs SET state = 'waiting', finished_at = NULL, error = NULL
WHERE id @in(:ids) AND coalesce(state, '') <> 'cancelled';

-- name: insert_batch
INSERT INTO handloom_batches (id, created_at) VALUES (:id, :now)
ON CONFLICT DO NOTHING RETURNING id;

-- name: finish_batches
UPDATE handloom_batches SET finished_at = :now, stopping = false WHERE id @in(:ids);

-- name: reopen_batches
UPDATE handloom_batches SET finished_at = NULL WHERE id @in(:ids);

-- name: is_stopping prepared
SELECT 1 FROM handloom_batches WHERE id = :id AND stopping;

-- name: insert_loose_edges
INSERT INTO handloom_loose_edges (child, place, parent, seen)
SELECT * FROM @rows(:rows, child text, place bigint, parent text, seen text) AS r;

-- name: any_loose_edge sqlite noop
-- SQLite has one writer at a time, so every edge is tied as it is written.

-- name: any_loose_edge postgres prepared
(SELECT 1 FROM handloom_loose_edges ORDER BY child LIMIT 1)
UNION ALL
(SELECT 1 FROM handloom_loose_endings ORDER BY id LIMIT 1);

-- name: insert_loose_endings
INSERT INTO handloom_loose_endings (id) SELECT id FROM handloom_nodes WHERE id @in(:ids)
ON CONFLICT DO NOTHING;

-- name: take_loose_endings
DELETE FROM handloom_loose_endings
WHERE id IN (SELECT id FROM handloom_loose_endings ORDER BY id LIMIT :limit) RETURNING id;

-- name: await_parents sqlite noop
-- SQLite has one writer at a time, so every edge is tied as it is written.

-- name: await_parents postgres
-- A lock that nobody waits for, and that others see before the commit. The upper half of its key is
-- ours, and the lower half is the second in which this transaction began.
SELECT CAST(pg_advisory_xact_lock_shared((CAST(1751936621 AS bigint) << 32) + (:now - CAST(
    date_part('epoch', statement_timestamp() - transaction_timestamp()) * 1000000 AS bigint
)) / 1000000) AS text);

-- name: awaited_in_transactions sqlite noop
-- SQLite has one writer at a time, so every edge is tied as it is written.

-- name: awaited_in_transactions postgres
SELECT min(CAST(objid AS bigint)) * 1000000 FROM pg_catalog.pg_locks
WHERE locktype = 'advisory' AND classid = 1751936621 AND objsubid = 1
    AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database());

-- name: awaited_by_loose_edges
SELECT min((SELECT created_at FROM handloom_jobs WHERE id = child)) FROM handloom_loose_edges;

-- name: loose_edges
SELECT (SELECT graph FROM handloom_nodes WHERE id = child), child, place, parent, seen
FROM handloom_loose_edges ORDER BY child, place LIMIT :limit;

-- name: delete_loose_edges prepared
DELETE FROM handloom_loose_edges WHERE child @in(:ids) AND (child, place) <= (:child, :place);

-- name: expired_graphs
SELECT id, size FROM handloom_graphs
WHERE unsettled = 0 AND all_succeeded = :all_succeeded AND changed_at <= :before
ORDER BY changed_at LIMIT :limit;

-- name: nodes_of
SELECT id FROM handloom_nodes WHERE graph @in(:graphs) LIMIT :limit;

-- name: delete_edges sqlite counted
DELETE FROM handloom_edges WHERE rowid IN (
    SELECT rowid FROM handloom_edges WHERE child @in(:ids) LIMIT :limit
);

-- name: delete_edges postgres counted
DELETE FROM handloom_edges WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM handloom_edges WHERE child @in(:ids) LIMIT :limit
));

-- name: delete_nodes
DELETE FROM handloom_nodes WHERE id @in(:ids) RETURNING graph, outcome;

-- name: shrink_graphs
UPDATE handloom_graphs AS g SET size = g.size - gone.size, succeeded = g.succeeded - gone.succeeded
FROM @rows(:rows, id text, size bigint, succeeded bigint) AS gone WHERE g.id @is(gone.id);

-- name: delete_empty_graphs
DELETE FROM handloom_graphs WHERE id @in(:ids) AND size <= 0;

-- name: delete_loose_edges_of
DELETE FROM handloom_loose_edges WHERE child @in(:ids);

-- name: delete_batches
DELETE FROM handloom_batches WHERE id @in(:ids);

-- name: parents
SELECT n.id, n.gate, j.name, j.state, j.result
FROM handloom_edges AS e JOIN handloom_nodes AS n ON n.id @is(e.parent)
LEFT JOIN handloom_jobs AS j ON j.id @is(e.parent)
WHERE e.child = :id ORDER BY e.place;
