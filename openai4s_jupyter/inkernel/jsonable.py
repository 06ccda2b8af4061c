"""Turns what a scientist's code computes into plain JSON values."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import math
import numbers
import os
import sys
from collections.abc import Collection, Mapping
from typing import Any

MOST_BYTES = 1_000_000
_DEEPEST = 50
_TOO_LARGE = f"it is larger than {MOST_BYTES:,} bytes as JSON; write it to a file and submit the path"


def to_json(value: object) -> str:
    """Raises `ValueError` with the reason. Non-finite numbers become "NaN", "Infinity" and "-Infinity"."""
    text = json.dumps(_Converter().convert(value, 0))
    if len(text) > MOST_BYTES:
        raise ValueError(_TOO_LARGE)
    return text


def _is(value: object, module: str, *names: str) -> bool:
    """Without importing the module: a value cannot come from one that is not loaded."""
    return module in sys.modules and isinstance(value, tuple(getattr(sys.modules[module], n) for n in names))


class _Converter:
    def __init__(self) -> None:
        self._values = 0

    def convert(self, value: Any, depth: int) -> Any:
        self._values += 1
        if depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} levels deep, or contains itself")
        is_table = _is(value, "pandas", "DataFrame", "Series") or _is(value, "numpy", "ndarray")
        if self._values + (value.size if is_table else 0) > MOST_BYTES // 2:
            raise ValueError(_TOO_LARGE)
        value = _unwrap(value)
        if value is None or isinstance(value, (bool, str)):
            return value
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, (numbers.Real, decimal.Decimal)):
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        if isinstance(value, Mapping):
            return {self._key(key, depth): self.convert(item, depth + 1) for key, item in value.items()}
        if isinstance(value, Collection) and not isinstance(value, (bytes, bytearray)):
            return [self.convert(item, depth + 1) for item in value]
        raise ValueError(f"a {type(value).__name__} has no JSON form; use numbers, text, lists and dicts")

    def _key(self, key: object, depth: int) -> str:
        plain = self.convert(key, depth + 1)
        return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _unwrap(value: Any) -> Any:
    if _is(value, "pandas.api.typing", "NAType", "NaTType"):
        return None
    if _is(value, "pandas", "DataFrame"):
        # A table's row labels are data, unless they only count.
        counted = value.index.name is None and value.index.dtype.kind == "i"
        clash = any(name in value.columns for name in value.index.names)
        return value.reset_index(drop=counted or clash).to_dict("records")
    if _is(value, "pandas", "Series"):
        return value.to_dict() if value.index.is_unique else value.tolist()
    if _is(value, "numpy", "ndarray", "generic"):
        plain = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
        # A long double has no Python type, and gives itself.
        return plain if type(plain) is type(value) else _unwrap(plain)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (os.PathLike, datetime.timedelta)) or _is(value, "pandas", "Period", "Interval"):
        return str(value)
    if isinstance(value, enum.Enum):
        return _unwrap(value.value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=lambda item: (0, item) if isinstance(item, (int, float)) else (1, str(item)))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value
