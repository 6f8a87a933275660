"""Convert Celery tasks and Dramatiq actors to jobs. Start at `plan.py`."""
