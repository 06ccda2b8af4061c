import datetime
import decimal
import json
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest

from openai4s_jupyter.inkernel.jsonable import to_json


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({np.int64(1): np.float32(0.5), (1, "a"): np.bool_(True)}, {"1": 0.5, '[1, "a"]': True}),
        ([np.longdouble(1.5), np.ones(1, np.longdouble)], [1.5, [1.0]]),
        (np.eye(2, dtype=int), [[1, 0], [0, 1]]),
        (np.array(["2024-01-02"], dtype="datetime64[D]"), ["2024-01-02"]),
        ([float("nan"), -np.inf, decimal.Decimal("1.5")], ["NaN", "-Infinity", 1.5]),
        ([pd.NA, pd.NaT, pd.Timestamp("2024-01-02")], [None, None, "2024-01-02T00:00:00"]),
        ([PurePosixPath("a/b"), datetime.date(2024, 1, 2), {10, 9}], ["a/b", "2024-01-02", [9, 10]]),
        (pd.DataFrame({"x": [1, 2]}), [{"x": 1}, {"x": 2}]),
        (pd.DataFrame({"g": ["a"], "x": [1]}).groupby("g").sum(), [{"g": "a", "x": 1}]),
        (pd.Series({"a": 1}), {"a": 1}),
        (pd.Index(["a"]), ["a"]),
    ],
)
def test_scientific_values_become_plain_json(value, plain):
    assert json.loads(to_json(value)) == plain


def test_what_cannot_be_submitted_says_why():
    cycle = []
    cycle.append(cycle)
    for value, reason in [
        (cycle, "nested"),
        (np.zeros(10**7), "larger"),
        ("x" * 10**6, "larger"),
        (b"", "bytes"),
    ]:
        with pytest.raises(ValueError, match=reason):
            to_json(value)
