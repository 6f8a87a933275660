"""Source files in, compact summaries out. Only `parser` and `expressions` import libcst."""
