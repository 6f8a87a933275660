"""Notices, as generated code loads, that the classes it was written for have changed."""
