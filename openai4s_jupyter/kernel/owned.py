"""Starts and ends kernels that belong to this process and not to a Jupyter session."""

import asyncio
import os
import subprocess
import uuid
from collections.abc import Collection
from pathlib import Path

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpec, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.factory import KernelProvisionerFactory
from jupyter_core.paths import jupyter_path

from ..engine.errors import NotFoundError, UserError
from ..ledger.redaction import SHORTEST_SECRET
from .forks import CAN_FORK, ForkServers
from .provisioners import ForkProvisioner, OwnProvisioner, SandboxProvisioner, is_ipykernel
from .sandbox import Isolation, IsolationError, sandbox_command

ISOLATING_PROVISIONER = "openai4s-isolated"
_LOCAL_PROVISIONERS = ("local-provisioner", ISOLATING_PROVISIONER)
_GLANCE_SECONDS = 0.01


def installed_specs() -> KernelSpecManager:
    """In Jupyter's usual places, of which the last would cost an import of IPython."""
    of_ipython = Path(os.environ.get("IPYTHONDIR", "~/.ipython"), "kernels")
    return KernelSpecManager(kernel_dirs=[*jupyter_path("kernels"), os.path.expanduser(of_ipython)])  # noqa: PTH111


def find_spec(name: str, specs: KernelSpecManager) -> KernelSpec:
    try:
        if not specs.allowed_kernelspecs or name in specs.allowed_kernelspecs:
            return specs.get_kernel_spec(name)
    except NoSuchKernel:
        pass
    installed = ", ".join(sorted(specs.find_kernel_specs()))
    raise NotFoundError(f"The kernel {name!r} is not installed. Choose one of {installed}.")


async def check_isolation(name: str, spec: KernelSpec, isolation: Isolation) -> None:
    is_local(name, spec, isolation)
    workspace = isolation.workspace
    await asyncio.to_thread(sandbox_command, isolation, (), workspace, workspace, os.environ)


async def start_kernel(
    name: str | None,
    cwd: Path,
    *,
    without: Collection[str] = (),
    specs: KernelSpecManager | None = None,
    isolation: Isolation | None = None,
    forks: ForkServers | None = None,
    temporary: str | None = None,
) -> AsyncKernelManager:
    """Launch a kernel and return at once. Its environment has no variable with a value in `without`."""
    specs = specs or installed_specs()
    name = (name or NATIVE_KERNEL_NAME).lower()
    spec = find_spec(name, specs)
    if not cwd.is_dir():
        raise NotFoundError(f"There is no folder {cwd} for the kernel to work in.")
    # The server's config, if there is one, holds the settings of provisioners.
    manager = AsyncKernelManager(kernel_name=name, kernel_spec_manager=specs, config=specs.config)
    manager.kernel_id = str(uuid.uuid4())
    manager.provisioner = _provisioner(manager, spec, isolation, forks)
    environment = environment_without(without)
    environment |= {"TMPDIR": temporary} if temporary else {}
    try:
        await manager.start_kernel(cwd=str(cwd), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except BaseException as error:
        await manager.cleanup_resources()
        if isinstance(error, UserError) or not isinstance(error, Exception):
            raise
        # A provisioner may raise anything.
        raise UserError(f"The kernel {name!r} could not be started: {error}") from error
    return manager


async def end_kernel(manager: AsyncKernelManager, *, now: bool) -> None:
    if now or not isinstance(manager.provisioner, OwnProvisioner):
        await manager.shutdown_kernel(now=now)
        return
    # The same steps, but Jupyter looks only every 0.1 s whether the process has ended.
    manager.shutting_down = True
    await manager.interrupt_kernel()
    await manager.request_shutdown()
    await manager.finish_shutdown(pollinterval=_GLANCE_SECONDS)
    await manager.cleanup_resources()


def environment_without(secrets: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _holds(value, secrets)}


def _holds(value: str, secrets: Collection[str]) -> bool:
    return any(secret in value if len(secret) >= SHORTEST_SECRET else secret == value != "" for secret in secrets)


def is_local(name: str, spec: KernelSpec, isolation: Isolation | None) -> bool:
    default = KernelProvisionerFactory.instance().default_provisioner_name
    named = spec.metadata.get("kernel_provisioner", {}).get("provisioner_name", default)
    if isolation and named not in _LOCAL_PROVISIONERS:
        raise IsolationError(f"the kernel {name!r} is started by the provisioner {named}.")
    return named in _LOCAL_PROVISIONERS


def _provisioner(
    manager: AsyncKernelManager, spec: KernelSpec, isolation: Isolation | None, forks: ForkServers | None
) -> OwnProvisioner | None:
    """`None` leaves the kernel to the provisioner that its spec or Jupyter's config names."""
    if not is_local(manager.kernel_name, spec, isolation):
        return None
    place = {"kernel_id": manager.kernel_id, "kernel_spec": spec, "parent": manager}
    if isolation:
        sandboxed = SandboxProvisioner(**place)
        sandboxed.isolation = isolation
        return sandboxed
    if forks and CAN_FORK and is_ipykernel(spec):
        forked = ForkProvisioner(**place)
        forked.servers = forks
        return forked
    return OwnProvisioner(**place)
