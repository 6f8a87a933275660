"""Where jobs are kept: the state machine in Python, and the SQL that each database runs for it.

From the top: `session` (a worker's entry) and its `chores`, `store` (everyone's entry), `urls`,
`backends`, `operations`, `records`, `engine` and `errors`. Each imports only those after it.
"""
