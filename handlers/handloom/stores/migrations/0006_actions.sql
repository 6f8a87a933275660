-- name: actions
-- What operators' recent changes came to, so that one whose reply was lost is not made twice.
CREATE TABLE handloom_actions (
    id @key NOT NULL PRIMARY KEY,
    done_at bigint NOT NULL,
    result text NOT NULL
);
