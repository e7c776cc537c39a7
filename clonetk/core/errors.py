"""The errors that users are meant to read: where it happened, the cause, and the fix."""


class ClonetkError(Exception):
    """A failure that the command line shows as one message, with no traceback."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "", where: str = "") -> None:
        super().__init__(cause, fix, where)
        self.cause, self.fix, self.where = cause, fix, where

    def __str__(self) -> str:
        message = f"{self.where}: {self.cause}" if self.where else self.cause
        return f"{message.rstrip('.')}. {self.fix}" if self.fix else message


class DataError(ClonetkError):
    """The input, a model or a stored folder cannot be used."""


class BusyError(DataError):
    """Another job holds the lock."""


class UsageError(ClonetkError):
    """The flags or arguments make no sense, whatever the input."""

    exit_code = 2
