"""The generator: read (libcst) -> resolve -> model -> rules -> emit."""
