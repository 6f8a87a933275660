"""Where jobs are kept: the state machine in Python, and the SQL that each database runs for it."""
