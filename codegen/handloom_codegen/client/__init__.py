"""`handloom client`: a package that enqueues the jobs of a contracts.json, and runs none."""
