"""Runs a job that uses steps: from its start each time, with recorded calls answered at once.

`replay` is the entry. `tasks` follows the job's tasks, `matching` finds each call's record,
`journal` stores the records, `trying` runs a step, and `waits` suspends the job.
"""
