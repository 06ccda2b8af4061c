"""`jupyter openai4s doctor`: checks each thing that a turn needs, and says how to mend it."""

import asyncio
import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from jupyter_core.paths import jupyter_config_path, jupyter_path
from jupyter_server.services.config.manager import ConfigManager

from ..agent.local import OwnKernel, Terms
from ..agent.services import Services
from ..agent.settings import load_settings
from ..engine.errors import UserError
from ..engine.stop import Stop
from ..kernel.client import Kernel
from ..ledger.blobs import Blobs
from ..ledger.schema import MIGRATIONS, ledger_of
from .terminal import Terminal

_KERNEL_SECONDS = 60


def main(arguments: Namespace) -> int:
    return asyncio.run(_examine(arguments))


async def _examine(arguments: Namespace) -> int:
    services, terminal = Services(load_settings()), Terminal(sys.stdout, live=False)
    checks: dict[str, Callable[[], Awaitable[str]]] = {
        "Extension": _extension,
        "Kernel": lambda: _kernel(services),
        "Model": lambda: _model(services, arguments),
        "Ledger": _ledger,
    }
    packages = ("openai4s-jupyter", "jupyterlab", "jupyter_server", "ipykernel")
    terminal.line(", ".join((*(f"{name} {version(name)}" for name in packages), f"Python {sys.version.split()[0]}")))
    healthy = True
    try:
        for name, check in checks.items():
            try:
                terminal.line(services.redactor.text(f"✓ {name}: {await check()}"), "green")
            except UserError as error:
                terminal.line(services.redactor.text(f"✗ {name}: {error}"), "red")
                healthy = False
    finally:
        await services.close()
    return 0 if healthy else 3


async def _extension() -> str:
    config = ConfigManager(read_config_path=jupyter_config_path()).get("jupyter_server_config")
    if not config.get("ServerApp", {}).get("jpserver_extensions", {}).get("openai4s_jupyter"):
        raise UserError("the server extension is disabled. Run `jupyter server extension enable openai4s_jupyter`.")
    if not any(Path(folder, "openai4s-jupyter/package.json").is_file() for folder in jupyter_path("labextensions")):
        raise UserError("the panel is missing. Install openai4s-jupyter again, in JupyterLab's own environment.")
    return "the server extension is enabled and the panel is installed."


async def _kernel(services: Services) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = OwnKernel(None, Path(folder), Terms(Path(folder), services.grants, tuple, services.settings.isolate))
        kernel = Kernel(await source.start(), redactor=services.redactor, blobs=Blobs(Path(folder)))
        try:
            await asyncio.wait_for(kernel.ready(Stop(), lambda: None), _KERNEL_SECONDS)
            namespace = await kernel.probe()
        except TimeoutError:
            raise UserError(f"{source.name} did not answer in {_KERNEL_SECONDS} s.") from None
        finally:
            await kernel.close()
            await source.close()
    if namespace is None:
        raise UserError(f"{source.name} runs, but `host` does not work in it. It needs ipykernel 6.29 or later.")
    return f"{source.name} runs Python {namespace.version}, and `host` works in it."


async def _model(services: Services, arguments: Namespace) -> str:
    profile = services.profiles.resolve(arguments.model, base_url=arguments.base_url)
    trial = await services.models.try_out(profile, services.profiles.key(profile))
    if trial.traits is None:
        raise UserError(trial.message)
    abilities = (f"{'with' if able else 'no'} {what}" for what, able in trial.traits if what in ("tools", "vision"))
    return f"{profile.label} answered; a window of {trial.traits.window:,} tokens, {', '.join(abilities)}."


async def _ledger() -> str:
    ledger = ledger_of(Path.cwd())
    try:
        if not os.access(ledger.path if ledger.path.exists() else Path.cwd(), os.W_OK):
            raise UserError("this folder is read-only, so no turn can be recorded here.")
        if not ledger.path.exists():
            return "this folder has none yet, and can hold one."
        verdict = await ledger.read(lambda db: db.execute("PRAGMA quick_check(1)").fetchone()[0])
        if verdict != "ok":
            raise UserError(f"{ledger.path} is damaged ({verdict}). Move it aside to start a new one.")
        events = await ledger.read(lambda db: db.execute("SELECT count(*) FROM events").fetchone()[0])
        return f"format {len(MIGRATIONS)}, {events:,} events, intact."
    finally:
        await ledger.close()
