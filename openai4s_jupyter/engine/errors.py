"""Failures whose message is written for the user."""

import errno
from typing import Literal

from pydantic import ValidationError

ModelFault = Literal["auth", "rate", "billing", "overflow", "unreachable", "stalled", "refused", "bad_reply"]

FREE_SPACE = "Free some space and try again; nothing recorded so far is lost."


class UserError(Exception):
    """Wrong input, settings or surroundings. The message names the cause and what to do."""


class NotFoundError(UserError):
    """The notebook, chat or other thing that was named does not exist."""


class ConflictError(UserError):
    """The request was right once, but things have moved on."""


class ForbiddenError(UserError):
    """An administrator's setting forbids it."""


class QuotaError(UserError):
    """The next request was not sent, because a quota is spent."""


class ModelError(UserError):
    """The provider gave no usable reply, after any retries."""

    def __init__(self, fault: ModelFault, message: str, *, window: int | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.window = window  # the true context window, where an overflow error names it


def explain(error: UserError | OSError) -> str:
    """As a sentence for the user."""
    if not isinstance(error, OSError):
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    advice = f" {FREE_SPACE}" if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return f"{place}{error.strerror or error}.{advice}"


def describe(error: ValidationError) -> str:
    """Each fault with its place, and none of the values, which may be secret."""
    faults = ((".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()[:8])
    return "; ".join(f"{place}: {message}" if place else message for place, message in faults)
