"""The magic itself. The agent is never in the kernel's process, whose cells may hold the GIL, read keys or crash."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Coroutine
from typing import Any

from ipykernel.connect import get_connection_info
from IPython.core.error import UsageError

from ..engine.source import prompt_of
from ..inkernel import protocol
from .nest import AgentError, Message, Nest
from .options import parser

_CALL = "get_ipython().run_cell_magic('agent', "
_OFFER_SECONDS = 5
_SHORT_OFFER_SECONDS = 0.5
_LOADING_SECONDS = 120
_EXIT_SECONDS = 15


def load(shell: Any) -> None:
    if not hasattr(shell, "kernel"):
        raise UsageError("%%agent needs a Jupyter kernel. In a terminal, use `jupyter console` or `jupyter openai4s`.")
    magic = _Magic(shell)

    def agent(line: str, cell: str) -> Coroutine[None, None, None]:
        return magic.start()

    agent.__doc__ = f"Ask the agent. The prompt is the rest of the cell.\n\n{parser().format_help()}"
    agent._ipython_magic_no_var_expand = True  # type: ignore[attr-defined]
    shell.register_magic_function(agent, "cell")
    if _awaited not in shell.input_transformers_post:
        shell.input_transformers_post.append(_awaited)


def _awaited(lines: list[str]) -> list[str]:
    """The kernel's loop goes on turning, so nested cells can await and widgets stay alive."""
    return [f"await {lines[0]}", *lines[1:]] if lines and lines[0].startswith(_CALL) else lines


class _Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._running = False
        self._unanswered: set[str] = set()
        """The clients whose last offer nobody took."""
        self._askers: dict[str, list[str]] = {}
        """By prompt, the cells that have had it."""

    def start(self) -> Coroutine[None, None, None]:
        request = self._shell.kernel.get_parent("shell")
        if self._running or protocol.MARK in request["metadata"]:
            raise UsageError("The agent cannot run a %%agent cell.")
        if not prompt_of(request["content"]["code"]) or threading.current_thread() is not threading.main_thread():
            raise UsageError("%%agent must be the first line of a cell, in the kernel's main shell.")
        return self._run()

    async def _run(self) -> None:
        nest = Nest(self._shell)
        self._running = True
        try:
            with nest.open():
                # Only JupyterLab's notebooks send this, and only they can have our extension.
                in_lab = "deletedCells" in nest.request["metadata"]
                if not (in_lab and await self._offer(nest)):
                    await _serve_apart(nest, self._describe(nest.request, in_lab=in_lab))
        finally:
            self._running = False

    async def _offer(self, nest: Nest) -> bool:
        client = nest.request["header"]["session"]
        deadline = time.monotonic() + (_SHORT_OFFER_SECONDS if client in self._unanswered else _OFFER_SECONDS)
        self._unanswered.discard(client)
        nest.publish(protocol.OFFER, {"ticket": nest.new_ticket()})

        def gives_up() -> bool:
            return not nest.entered and time.monotonic() > deadline + _LOADING_SECONDS * nest.is_coming

        if not (taken := await nest.serve(gives_up)):
            self._unanswered.add(client)
        return taken

    def _describe(self, request: Message, *, in_lab: bool) -> Message:
        source, cell_id = request["content"]["code"], request["metadata"].get("cellId")
        askers = self._askers.setdefault(" ".join((prompt_of(source) or ("", ""))[1].split()), [])
        if (asker := cell_id or request["msg_id"]) not in askers:
            askers.append(asker)
        session = os.environ.get("JPY_SESSION_NAME") if in_lab else None
        return {
            "source": source,
            "cell_id": cell_id,
            "twin": askers.index(asker),
            "attended": bool(request["content"].get("allow_stdin")),
            "notebook": self._shell.user_ns.get("__vsc_ipynb_file__") or session,
            "folder": self._shell.starting_dir,
            "connection": get_connection_info(unpack=True),
        }


async def _serve_apart(nest: Nest, call: Message) -> None:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            # `-P` keeps files of the workspace from standing in for modules.
            [sys.executable, "-P", "-m", "openai4s_jupyter.magic"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert process.stdin
        try:
            with process.stdin:
                process.stdin.write(json.dumps(call | {"ticket": nest.new_ticket()}, default=bytes.decode).encode())
            if not await nest.serve(lambda: process.poll() is not None):
                log.seek(0)
                said = log.read().decode(errors="replace").strip()[-2000:]
                raise AgentError(said or f"The agent's process ended with status {process.returncode}.")
        finally:
            try:
                await asyncio.to_thread(process.wait, _EXIT_SECONDS if nest.entered else 0)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
