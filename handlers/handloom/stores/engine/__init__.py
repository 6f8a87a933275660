"""Named SQL, and the executor that runs it on one connection. It knows nothing of jobs."""
