"""The build verbs of the `handloom` command. Each module has one `command`."""
