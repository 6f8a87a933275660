-- name: all
SELECT name, limits FROM handloom_limits;

-- name: put
INSERT INTO handloom_limits (name, limits)
SELECT name, limits FROM @rows(:rows, name text, limits text) AS given WHERE true
ON CONFLICT (name) DO UPDATE SET limits = excluded.limits;
