"""Runs a store operation inside the application's own transaction, on whichever driver it uses.

`borrower` is the entry, `transaction` is what all drivers share, and the rest adapt one each.
"""
