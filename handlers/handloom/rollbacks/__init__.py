"""Makes a test's store in memory follow transactions that it cannot join.

A write on the application's connection is stored at once, and its place in that transaction is
marked (`marking`). Before the store is next used, the writes whose marks were rolled back are taken
out again (`undo`). So a job counts from its enqueue on, as in a test that never commits.
"""

from handloom.rollbacks.follower import Follower, follow_transactions

__all__ = ["Follower", "follow_transactions"]
