"""Errors and warnings whose text is written for the person who has to act on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FedencError(Exception):
    """A failure with a known cause. The command line prints its text, with no traceback."""


class InputError(FedencError, ValueError):
    """Data, a setting or a file cannot be used as given."""


class FederationError(FedencError):
    """A run ended without a release."""


class StorageError(FedencError):
    """A file of fedenc's own cannot be written, or is not as it was written."""

    @classmethod
    def of(cls, path: object, error: Exception) -> "StorageError":
        cause = getattr(error, "strerror", None) or error
        return cls(f"{path} cannot be written: {cause}. Check the path, its owner and the free space.")


class PrivacyNotice(UserWarning):
    """A setting gives less privacy than the default."""


class WithdrawnRelease(UserWarning):
    """A release is in use that the operator has withdrawn."""


class StaleHistory(UserWarning):
    """Rows are dated so long after the last label that their window is empty."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Put `subject`, such as a bank or a file, in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None


def listed(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, one: str, many: str | None = None) -> str:
    """A count with its noun, such as `1 row` or `1,200 rows`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
