"""The embedded store: one file, shared by the processes of one machine."""
