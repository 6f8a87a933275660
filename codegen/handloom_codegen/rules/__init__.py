"""The rules: they turn facts into declarations, and say what is wrong with them.

The generator runs them over a whole program, and the mypy plugin over one definition at a time.
"""
