"""Setting an existing project up: what its layout is, and what its pyproject.toml needs."""
