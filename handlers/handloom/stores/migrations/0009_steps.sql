-- name: progress
-- What the job last reported, as the JSON list of done, total and message.
ALTER TABLE handloom_jobs ADD COLUMN progress text;

-- name: steps
-- A row for each call that a job has made to a step, to `sleep` or to an inbox.
CREATE TABLE handloom_steps (
    job_id @key NOT NULL,
    -- The call that its task made before it, as `#` and a position, or else the task's path.
    -- A `?` at the end marks a step that ran while an earlier result of it was unused.
    place text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    -- Its number among all the job's calls.
    position bigint NOT NULL,
    state text NOT NULL,
    attempts bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint,
    -- When a sleep or a step's backoff ends, or the wait for a message times out.
    wakes_at bigint,
    -- The job failed for this call's failure, so an operator's retry makes the call again.
    resumes_here boolean NOT NULL DEFAULT false,
    contract text NOT NULL,
    error_type text,
    error text,
    traceback text,
    -- Of a sleep or a receive, the seconds that it was to wait.
    request text,
    result text,
    PRIMARY KEY (job_id, position)
);

-- name: messages
-- A message that was received keeps its row, without the body, so that a send whose reply was lost
-- is not made twice.
CREATE TABLE handloom_messages (
    job_id @key NOT NULL,
    id @key NOT NULL,
    inbox @key NOT NULL,
    -- Its place in the inbox, or null once it has been received.
    place bigint,
    sent_at bigint NOT NULL,
    contract text NOT NULL,
    body text,
    PRIMARY KEY (job_id, id)
);

-- name: unreceived
CREATE INDEX handloom_messages_unreceived ON handloom_messages (job_id, inbox, place, id)
WHERE place IS NOT NULL;

-- name: waits
-- The jobs that are `waiting` for a message, as others are for their parents.
CREATE TABLE handloom_waits (
    job_id @key NOT NULL PRIMARY KEY,
    -- A JSON list.
    inboxes text NOT NULL,
    wakes_at bigint
);

-- name: timeouts
CREATE INDEX handloom_waits_due ON handloom_waits (wakes_at) WHERE wakes_at IS NOT NULL;
