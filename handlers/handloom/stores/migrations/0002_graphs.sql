-- name: graphs
-- A graph is all the jobs and batches that edges connect. Retention removes it whole.
CREATE TABLE handloom_graphs (
    id @key NOT NULL PRIMARY KEY,
    size bigint NOT NULL,
    unsettled bigint NOT NULL,
    all_succeeded boolean GENERATED ALWAYS AS (succeeded = size) STORED,
    succeeded bigint NOT NULL,
    changed_at bigint NOT NULL
);

-- name: settled_graphs
CREATE INDEX handloom_graphs_settled ON handloom_graphs (all_succeeded, changed_at)
WHERE unsettled = 0;

-- name: nodes
-- One row for each linked job and each batch. A batch's parents are its members.
CREATE TABLE handloom_nodes (
    id @key NOT NULL PRIMARY KEY,
    graph @key NOT NULL,
    gate text NOT NULL,
    extends @key,
    released boolean NOT NULL,
    outcome text,
    -- The parents, counted by outcome.
    unsettled bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    skipped bigint NOT NULL
);

-- name: nodes_by_graph
CREATE INDEX handloom_nodes_graph ON handloom_nodes (graph);

-- name: extensions
CREATE INDEX handloom_nodes_extends ON handloom_nodes (extends) WHERE extends IS NOT NULL;

-- name: edges
CREATE TABLE handloom_edges (
    child @key NOT NULL,
    place bigint NOT NULL,
    parent @key NOT NULL,
    PRIMARY KEY (child, place)
);

-- name: edges_by_parent
CREATE INDEX handloom_edges_parent ON handloom_edges (parent);

-- name: loose_edges
-- Edges that could not be tied when they were written, because that would have meant waiting
-- for a lock or holding one in the application's transaction. `seen` is the parent's outcome then.
CREATE TABLE handloom_loose_edges (
    child @key NOT NULL,
    place bigint NOT NULL,
    parent @key NOT NULL,
    seen text,
    PRIMARY KEY (child, place)
);

-- name: batches
CREATE TABLE handloom_batches (
    id @key NOT NULL PRIMARY KEY,
    created_at bigint NOT NULL,
    finished_at bigint,
    -- Cancelled while members still ran, which must then add no more.
    stopping boolean NOT NULL DEFAULT false
);
