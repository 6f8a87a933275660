"""The generator: read (libcst) -> resolve -> model -> rules -> wiring -> emit -> output."""
