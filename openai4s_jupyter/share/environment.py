"""The Python that a replay runs in: built anew from the bundle's own files, or the kernel's own."""

import configparser
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout
from platformdirs import site_config_path, user_cache_path, user_config_path

from .configuration import CONDA_FILE, REQUIREMENTS
from .installed import Python
from .programs import ProgramError, run_program
from .values import Progress

# The system's certificates, under uv's new name for that and its old one.
_UV_SETTINGS = {"UV_SYSTEM_CERTS": "1", "UV_NATIVE_TLS": "1"}


@dataclass(frozen=True)
class Environment:
    python: str
    roots: tuple[str, ...]
    """The folders that it is installed in."""
    variables: Mapping[str, str]
    description: str


def cache_folder() -> Path:
    return user_cache_path("openai4s", ensure_exists=True).resolve()


def current_environment(python: Python) -> Environment:
    description = f"the author's own environment (Python {python.version}), so binder/ itself was not tried"
    return Environment(python.executable, python.roots, {"PYTHONUSERBASE": python.user_base}, description)


class Builder:
    def __init__(self, python: Python, place: Path, progress: Progress) -> None:
        self._python, self._place, self._progress = python, place, progress
        self._built: tuple[str, Environment] | None = None

    async def build(self, files: Mapping[str, str], *, needs_pip: bool) -> Environment:
        """Raises `ProgramError`."""
        name = CONDA_FILE if self._python.conda else REQUIREMENTS
        if self._built and self._built[0] == files[name]:
            return self._built[1]
        self._progress(f"Building a new environment from {name}")
        self._built = None
        shutil.rmtree(self._place, ignore_errors=True)
        self._place.mkdir()
        prefix, file = self._place / "env", self._place / Path(name).name
        file.write_text(files[name], encoding="utf-8")
        executable = prefix / ("bin/python" if os.name == "posix" else "Scripts/python.exe")
        if self._python.conda:
            tool = await self._with_conda(prefix, file)
            executable = executable if os.name == "posix" else prefix / "python.exe"
        else:
            tool = await self._with_uv(prefix, executable, file, needs_pip)
        description = f"a new environment that {tool} built from {name} (Python {self._python.minor})"
        # Compiling the packages anew would take longer than most notebooks.
        variables = {"PYTHONPYCACHEPREFIX": str(cache_folder() / "bytecode")}
        self._built = files[name], Environment(str(executable), (self._python.roots[1],), variables, description)
        return self._built[1]

    async def _with_uv(self, prefix: Path, executable: Path, file: Path, needs_pip: bool) -> str:
        uv, base = await find_uv(self._progress), self._python.executable
        await run_program(uv, "venv", "--quiet", "--no-project", "--python", base, prefix, cwd=self._place)
        install = ["pip", "install", "--quiet", "--python", str(executable), "-r", str(file), *["pip"] * needs_pip]
        await run_program(uv, *install, cwd=self._place, env=_UV_SETTINGS | pip_mirror())
        return "uv"

    async def _with_conda(self, prefix: Path, file: Path) -> str:
        names = (os.environ.get("MAMBA_EXE"), "micromamba", "mamba", os.environ.get("CONDA_EXE"), "conda")
        tool = next((found for name in names if name and (found := shutil.which(name))), None)
        if tool is None:
            raise ProgramError("None of micromamba, mamba and conda is on the PATH.")
        create = ("env", "create", "--yes", "--quiet", "-p", prefix, "-f", file)
        # A replay keeps its compiled code elsewhere.
        await run_program(tool, *create, cwd=self._place, env={"MAMBA_COMPILE_PYC": "false"})
        return Path(tool).stem


async def find_uv(progress: Progress) -> str:
    """Fetched when first needed: it is larger than all else that we install, and a replay needs the index anyway."""
    # Not in `cache_folder()`, where a replay may write.
    cache = user_cache_path("openai4s-uv", ensure_exists=True)
    places = (sysconfig.get_path("scripts"), *os.get_exec_path(), str(cache))
    if found := shutil.which("uv", path=os.pathsep.join(filter(None, places))):
        return found
    progress("Fetching uv, which builds environments")
    with TemporaryDirectory(dir=cache) as target:
        install = ("-m", "pip", "install", "--quiet", "--only-binary", "uv", "--no-user", "--target", target, "uv>=0.5")
        try:
            await run_program(sys.executable, *install, cwd=cache)
        except ProgramError as error:
            raise ProgramError(f"uv is not on the PATH, and pip could not fetch it: {error}") from None
        program = next(Path(target, "bin").glob("uv.exe" if os.name == "nt" else "uv"))
        return str(program.replace(cache / program.name))


def pip_mirror() -> dict[str, str]:
    """uv does not read pip's settings, and many institutes reach packages only through a mirror."""
    folders = [Path("/etc"), site_config_path("pip", False), Path("~/.pip").expanduser()]
    folders += [user_config_path("pip", False, roaming=True), Path("~/.config/pip").expanduser()]
    files = [folder / ("pip.ini" if os.name == "nt" else "pip.conf") for folder in folders]
    settings = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeError):
        settings.read([*files, os.environ.get("PIP_CONFIG_FILE", "")], encoding="utf-8-sig")
    url = os.environ.get("PIP_INDEX_URL") or settings.get("global", "index-url", fallback="")
    return {"UV_DEFAULT_INDEX": url} if url and not os.environ.keys() & {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} else {}


@contextmanager
def building_place(scratch: Path) -> Iterator[Path]:
    """The same few paths each time, because compiled code is cached by the path of its source."""
    for number in count():
        place = cache_folder() / f"environment-{number}"
        lock = FileLock(f"{place}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            yield place
        finally:
            shutil.rmtree(place, ignore_errors=True)
            shutil.rmtree(cache_folder().joinpath("bytecode", *scratch.parts[1:]), ignore_errors=True)
            lock.release()
        return
