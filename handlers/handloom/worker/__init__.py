"""Running jobs: claiming them from a store, attempting them and settling the outcomes."""

from handloom.worker.worker import Worker as Worker
