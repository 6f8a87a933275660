"""Runs a store operation inside the application's own transaction, on whichever driver it uses.

`borrower` is the entry. The modules named after libraries each describe one's connections in the
form of `connection`, and `transaction` runs the operation on that.
"""
