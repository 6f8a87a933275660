"""The app that the web process, the workers and the `handloom` command share."""

from generated import App

app = App()
