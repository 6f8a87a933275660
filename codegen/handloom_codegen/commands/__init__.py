"""The build verbs of the `handloom` command. Each is the `command` of its own module."""
