"""Notices, as generated code loads, that the classes it was written for have changed.

Generated code calls `comparer.expect` once for each of the user's classes and functions, with a
spec of what the generator saw.
"""
