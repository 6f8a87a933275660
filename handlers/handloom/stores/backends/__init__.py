"""The databases: SQLite, PostgreSQL, and a connection borrowed from the application."""
