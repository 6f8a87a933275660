"""Small helpers for time, text, ids and lazy imports. They know nothing of jobs."""
