-- name: configure
INSERT INTO handloom_job_data AS stored (job, instance, input, contract, data)
VALUES (:job, :instance, :input, :contract, :data)
ON CONFLICT (job, instance) DO UPDATE SET
    input = coalesce(excluded.input, stored.input),
    contract = coalesce(excluded.contract, stored.contract),
    data = coalesce(excluded.data, stored.data);

-- name: save
INSERT INTO handloom_job_data (job, instance, saved) VALUES (:job, :instance, :saved)
ON CONFLICT (job, instance) DO UPDATE SET saved = excluded.saved;

-- name: load
SELECT d.job, d.instance, d.input, d.contract, d.data, d.saved
FROM @rows(:keys, job text, instance text) AS wanted
CROSS JOIN handloom_job_data AS d
WHERE d.job @is(wanted.job) AND d.instance @is(wanted.instance);
