"""The files in `binder/`, as repo2docker reads them."""

import json
import re
from collections.abc import Collection
from datetime import date, timedelta

from .installed import Python, R
from .packages import Pins

REQUIREMENTS = "binder/requirements.txt"
CONDA_FILE = "binder/environment.yml"
_RUNTIME = "binder/runtime.txt"
# A day's snapshot of CRAN exists in every time zone two days later.
_SNAPSHOT_LAG = timedelta(days=2)
_NEWEST_PYTHON = (3, 14)


def version_notes(version: str) -> list[str]:
    """For the report, about the kernel's version of Python."""
    if tuple(map(int, version.split(".")[:2])) <= _NEWEST_PYTHON:
        return []
    newest = ".".join(map(str, _NEWEST_PYTHON))
    return [f"Binder may not have Python {version} yet: repo2docker 2026.4 has up to {newest}. Try the badge."]


def python_files(python: Python, pins: Pins, *, beside_r: bool) -> dict[str, str]:
    if python.conda:
        return {CONDA_FILE: _conda_file(python, pins)}
    files = {REQUIREMENTS: "".join(f"{pin}\n" for pin in pins.pip)}
    if beside_r:
        # runtime.txt names one language, and R has no other place.
        return files | {CONDA_FILE: _conda_file(python, Pins((), (), ()))}
    return files | {_RUNTIME: f"python-{python.minor}\n"}


def r_files(r: R, packages: Collection[str]) -> dict[str, str]:
    files = {_RUNTIME: f"r-{r.version}-{date.today() - _SNAPSHOT_LAG}\n"}
    if pinned := sorted(r.packages.keys() & set(packages)):
        lines = (f'remotes::install_version("{name}", "{r.packages[name]}", upgrade = "never")\n' for name in pinned)
        files["binder/install.R"] = 'install.packages("remotes")\n' + "".join(lines)
    return files


def _conda_file(python: Python, pins: Pins) -> str:
    channels = dict.fromkeys(["conda-forge", *(_channel(package.channel) for package in pins.conda)])
    lines = ["channels:", *(f"  - {channel}" for channel in channels), "dependencies:", f"  - python={python.minor}"]
    lines += (f"  - {package.name}={package.version}" for package in pins.conda)
    if pins.pip:
        lines += ["  - pip", "  - pip:", *(f"      - {json.dumps(pin)}" for pin in pins.pip)]
    return "\n".join(lines) + "\n"


def _channel(address: str) -> str:
    """Only its name: the rest is a mirror of the author's, and may hold a token."""
    name = re.sub(r"/(?:noarch|(?:linux|osx|win)-\w+)/?$", "", address).rpartition("/")[2]
    return "defaults" if name in ("main", "r") else name or "conda-forge"
