"""The three ways in which we start a kernel on this machine: plainly, by a fork, and in a sandbox."""

import asyncio
import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.connect import KernelConnectionInfo
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

from .forks import WITHOUT_DEBUGGER, ForkServers
from .guard import Guard
from .sandbox import Isolation, sandbox_command

_QUICK_LAUNCHER = f"""
import gc
gc.disable()
{WITHOUT_DEBUGGER}
from ipykernel.kernelapp import IPKernelApp
# Modules are never garbage, and searching them takes a quarter of the start and much of the exit.
gc.freeze()
gc.enable()
IPKernelApp.launch_instance()
# Or it may wait at exit for this thread, which waits for one that has been stopped already.
IPKernelApp.instance().control_thread.join(1)
"""
_NO_HISTORY_FILE = "--HistoryManager.hist_file=:memory:"
_LONGEST_SOCKET_PATH = 100


def is_ipykernel(spec: KernelSpec) -> bool:
    return bool(spec.argv[1:3] == ["-m", "ipykernel_launcher"])


def kernel_languages(specs: KernelSpecManager) -> dict[str, str]:
    return {name: entry["spec"]["language"].lower() for name, entry in specs.get_all_specs().items()}


def r_kernels(specs: KernelSpecManager) -> list[list[str]]:
    """The command of each."""
    found = (entry["spec"] for entry in specs.get_all_specs().values())
    return [spec["argv"] for spec in found if spec["language"].lower() == "r"]


class OwnProvisioner(LocalProvisioner):
    """Keeps the connection's files in a private folder, and ends the kernel when this process ends."""

    sockets: Path | None = None
    _guard: Guard | None = None

    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager = self.parent
        assert isinstance(manager, KernelManager)
        if self.sockets is None:
            self.sockets = Path(tempfile.mkdtemp(prefix="openai4s-")).resolve()
            path = str(self.sockets / "kernel")
            manager.connection_file = f"{path}-{self.kernel_id}.json"
            # Sockets in the file system are quicker than ports, and no other process can take one first.
            if os.name == "posix" and is_ipykernel(self.kernel_spec) and len(path) < _LONGEST_SOCKET_PATH:
                manager.transport, manager.cache_ports = "ipc", False
                manager.ip = path
        return await super().pre_launch(**kwargs)

    async def command(self, cmd: list[str], cwd: Path, env: dict[str, str]) -> list[str]:
        return [cmd[0], "-c", _QUICK_LAUNCHER, *cmd[3:], _NO_HISTORY_FILE] if is_ipykernel(self.kernel_spec) else cmd

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> KernelConnectionInfo:
        cmd = await self.command(cmd, Path(kwargs.get("cwd") or "."), kwargs["env"])
        info = await super().launch_kernel(cmd, **kwargs)
        if self.pgid:
            self._guard = Guard('kill -s KILL -- "-$0"; rm -rf -- "$1"', str(self.pgid), str(self.sockets))
        return info

    async def cleanup(self, restart: bool = False) -> None:
        if self._guard:
            self._guard.dismiss()
            self._guard = None
        if self.sockets and not restart:
            shutil.rmtree(self.sockets, ignore_errors=True)
        await super().cleanup(restart)


class ForkProvisioner(OwnProvisioner):
    servers: ForkServers

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> KernelConnectionInfo:
        arguments = [*cmd[3:], _NO_HISTORY_FILE]
        fork = self.servers.fork(cmd[0], arguments, kwargs["cwd"], kwargs["env"], str(self.sockets))
        self.process = fork  # type: ignore[assignment]
        return self.connection_info


class SandboxProvisioner(OwnProvisioner):
    isolation: Isolation

    async def command(self, cmd: list[str], cwd: Path, env: dict[str, str]) -> list[str]:
        manager, sockets = self.parent, self.sockets
        assert isinstance(manager, KernelManager) and sockets

        def sandbox() -> list[str]:
            # `%%R` starts its R inside the same sandbox.
            programs = [argv[0] for argv in (cmd, *r_kernels(manager.kernel_spec_manager))]
            return sandbox_command(self.isolation, programs, cwd, sockets, env)

        return [*await asyncio.to_thread(sandbox), *await super().command(cmd, cwd, env)]

    async def send_signal(self, signum: int) -> None:
        if signum == signal.SIGKILL:
            await super().send_signal(signum)
        elif self.has_process:
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                await asyncio.to_thread(self._signal_inside, signum)

    def _signal_inside(self, signum: int) -> None:
        """Below bubblewrap is the sandbox's process 1, whose first child is the kernel."""
        inside = [process for first in psutil.Process(self.pid).children() for process in first.children()]
        if inside:
            os.killpg(min(inside, key=lambda process: (process.create_time(), process.pid)).pid, signum)
