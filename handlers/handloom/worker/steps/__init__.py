"""Runs a job that uses steps: from its start each time, with recorded calls answered at once.

`replay` is the entry. `tasks` tells the calls apart, `journal` holds their records, `trying` runs a
step, and `waits` decides when the job is suspended.
"""
