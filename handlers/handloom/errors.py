"""The errors that more than one part of Handloom raises."""


class HandloomError(Exception):
    """The base of Handloom's own errors. The command prints these as a sentence."""


class ConfigError(HandloomError, ValueError):
    """A setting, an option or a declaration has a value that cannot be used."""


class PayloadError(HandloomError, ValueError):
    """A value cannot be stored, or read back, as the type that it is declared to have."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem, path)
        self.problem = problem
        self.path = path
        """Where the value sits, such as `payload.lines[2].quantity`."""

    def __str__(self) -> str:
        return f"{self.path} {self.problem}" if self.path else self.problem


class StaleCodeError(HandloomError):
    """The generated code no longer describes the classes that it was generated from."""

    def __init__(self, change: str) -> None:
        super().__init__(change)

    def __str__(self) -> str:
        return f"the generated code is out of date: {self.args[0]}; run `handloom generate`"


class UnknownJobError(HandloomError, LookupError):
    """No job of this app has the given name."""


class JobNotFoundError(HandloomError, LookupError):
    """The store holds no job with the given id."""

    def __init__(self, job_id: object) -> None:
        super().__init__(job_id)

    def __str__(self) -> str:
        return f"there is no job {self.args[0]!r}; finished jobs are kept for a limited time"


class ScopeError(HandloomError):
    """A scope is closed, or cannot supply what it was asked for."""


class MissingContextError(HandloomError):
    """A job requires a context snapshot that is absent."""


class JobDataTypeError(HandloomError, TypeError):
    """A value in the job data cannot be read as the type that was asked for."""


class DataMismatchError(HandloomError):
    """The job data lacks a key that a field requires, or has one that no field takes."""


class MissingInputError(HandloomError):
    """A job takes an input, but neither its trigger nor its configuration has one."""
