"""Which environment variables hold credentials."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|SECRET|PRIVATE)?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT)S?(?:$|_)"
    r"|PASSWORD",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(?:FILE|PATH|DIR|URL|URI|NAME|HOST|TYPE|STORE)$", re.IGNORECASE)
_CREDENTIAL = re.compile(r"(?![/~]|\./|[A-Za-z]:\\|https?://)\S{12,}")
_URL_PASSWORD = re.compile(r"[\w+.:-]+://[^/:@\s]*:([^/@\s]{12,})@")
_PASSWORD_WITHIN = re.compile(r"://[^/:@\s]*:[^/\s]+@|\b(?:password|pwd)=", re.IGNORECASE)


def find_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """Name to value, for each variable that is named as a secret and shaped as one."""
    found = {}
    for name, value in variables.items():
        in_url = _URL_PASSWORD.match(value)
        if in_url:
            found[name] = in_url[1]
        elif _SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name) and _CREDENTIAL.fullmatch(value):
            found[name] = value
    return found


def may_be_secret(name: str, value: str) -> bool:
    """Also what is too short or too plain to be redacted in a text. A variable can be withheld all the same."""
    is_named = (_SECRET_NAME.search(name) or name.endswith("_PWD")) and not _NAMES_A_PLACE.search(name)
    is_setting = (name.endswith("_TOKENS") and value.isdigit()) or (value[:1] == "/" and os.path.lexists(value))
    return bool((is_named and not is_setting) or _PASSWORD_WITHIN.search(value))
