"""A sound declaration must not hide a fault that mypy reaches later."""
