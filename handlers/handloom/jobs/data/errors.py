"""What goes wrong when job data is read."""

from handloom.errors import HandloomError


class JobDataTypeError(HandloomError, TypeError):
    """A value in the job data cannot be read as the type that was asked for."""


class DataMismatchError(HandloomError):
    """The job data lacks a key that a field requires, or has one that no field takes."""


class MissingInputError(HandloomError):
    """A job takes an input, but neither its trigger nor its configuration has one."""
