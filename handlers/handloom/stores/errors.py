"""What can go wrong between Handloom and its database. No message holds a password."""

from handloom.errors import HandloomError


class StoreError(HandloomError):
    """The store refused a read or a write."""


class StoreUnavailableError(StoreError):
    """The database cannot be reached, or cannot write for now. Trying later may succeed."""


class StoreBusyError(StoreUnavailableError):
    """Another transaction held a lock for longer than the store waits. Nothing was written."""


class StoreVersionError(StoreError):
    """The store's schema is not one that this version of Handloom can work with."""


class ForeignConnectionError(StoreError, ValueError):
    """The application's connection leads to another database than the store's."""
