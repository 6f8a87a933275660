-- name: earliest prepared
SELECT :now, (
    SELECT coalesce(expires_at, run_at + expires_after) FROM handloom_jobs
    WHERE coalesce(expires_at, expires_after) IS NOT NULL AND losses = 0
        AND coalesce(state, '') IN ('pending', 'scheduled')
        AND coalesce(expires_at, run_at + expires_after) >= :since
    ORDER BY 1 LIMIT 1
);

-- name: expired
SELECT id FROM handloom_jobs
WHERE coalesce(expires_at, expires_after) IS NOT NULL AND losses = 0
    AND coalesce(state, '') IN ('pending', 'scheduled')
    AND coalesce(expires_at, run_at + expires_after) BETWEEN :since AND :now
ORDER BY coalesce(expires_at, run_at + expires_after) LIMIT :limit @skip_locked;
