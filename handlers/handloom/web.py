"""What the web integrations share."""

from handloom.errors import HandloomError


class ErrorResponse(HandloomError):
    """Shown to a request's clean-ups when its status is 400 or more, so that they roll back.

    Frameworks turn a view's exception into such a response before any middleware can see it.
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def failure_of(status: int) -> ErrorResponse | None:
    return ErrorResponse(status) if status >= 400 else None
