"""What the store does, a module for each topic. Each yields SQL and does no I/O itself."""
