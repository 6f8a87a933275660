"""The processes of `handloom worker`: a supervisor that never imports the app, and its workers."""
