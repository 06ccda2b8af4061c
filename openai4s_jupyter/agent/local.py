"""A kernel of our own: the root's where there is no Jupyter server, and each child's."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from ..kernel.forks import ForkServers
from ..kernel.owned import (
    check_isolation,
    end_kernel,
    environment_without,
    find_spec,
    installed_specs,
    is_local,
    start_kernel,
)
from ..kernel.provisioners import is_ipykernel, kernel_languages
from ..kernel.sandbox import Isolation
from ..tools.rules import READING, Grants


@dataclass(frozen=True)
class Terms:
    """What a kernel starts with, and hands down to its children."""

    workspace: Path
    grants: Grants
    secrets: Callable[[], Collection[str]]
    """Values that its environment must not hold."""
    isolate: bool = False
    scratch: Path | None = None
    specs: KernelSpecManager = field(default_factory=installed_specs)
    forks: ForkServers = field(default_factory=ForkServers)

    def for_child(self, folder: Path, *, private: bool) -> "Terms":
        return replace(self, isolate=True, scratch=folder.resolve()) if private else self

    def isolation(self) -> Isolation | None:
        return isolation_in(self.workspace, self.grants, self.scratch) if self.isolate else None


def isolation_in(workspace: Path, grants: Grants, scratch: Path | None = None) -> Isolation:
    """By the standing rules as they are now."""
    rules = [rule for rule in grants.rules(workspace) if rule.tool in (READING, "*")]
    allowed, denied = (
        tuple(Path(rule.path).expanduser().resolve() for rule in rules if rule.path and rule.effect == effect)
        for effect in ("allow", "deny")
    )
    if any(rule.effect == "deny" and rule.path is None for rule in rules):
        allowed = ()
    return Isolation(workspace.resolve(), allowed, denied, scratch)


class OwnKernel:
    on_gateway = False
    temporary: str | None = None

    def __init__(self, name: str | None, folder: Path, terms: Terms, *, is_child: bool = False) -> None:
        self.name = name or NATIVE_KERNEL_NAME
        self.spec = find_spec(self.name, terms.specs)
        self._folder = folder
        self._terms = terms
        self._is_child = is_child
        self._manager: AsyncKernelManager | None = None
        self._spare: AsyncKernelManager | None = None
        self._changing = asyncio.Lock()

    def isolation(self) -> Isolation | None:
        return self._terms.isolation()

    @property
    def is_local(self) -> bool:
        return is_local(self.name, self.spec, None)

    def environment(self) -> dict[str, str]:
        """For a process that is to run as its cells do."""
        kept = environment_without(self._terms.secrets())
        return kept | {name: Template(value).safe_substitute(kept) for name, value in self.spec.env.items()}

    async def language(self) -> str:
        return str(self.spec.language).lower()

    async def languages(self) -> dict[str, str]:
        return await asyncio.to_thread(kernel_languages, self._terms.specs)

    async def check(self) -> None:
        if isolation := self._terms.isolation():
            await check_isolation(self.name, self.spec, isolation)

    async def running(self) -> AsyncKernelManager | None:
        if self._manager and not await self._manager.is_alive():
            await self._end(now=True)
        return self._manager

    async def warm_up(self) -> None:
        """Launch the kernel that `start` will give. Others may run a file of the folder, or miss a later grant."""
        if is_ipykernel(self.spec) and self.is_local and not self._terms.isolate:
            self._spare = await self._launch()

    async def start(self) -> AsyncKernelManager:
        async with self._changing:
            self._manager, self._spare = self._manager or self._spare, None
            self._manager = await self.running() or await self._launch()
            return self._manager

    async def _launch(self) -> AsyncKernelManager:
        terms = self._terms
        return await start_kernel(
            self.name,
            self._folder,
            without=terms.secrets(),
            specs=terms.specs,
            temporary=self.temporary,
            isolation=terms.isolation(),
            # For one kernel a fork server would only add a process.
            forks=terms.forks if self._is_child else None,
        )

    def child(self, name: str | None, folder: Path, *, private: bool = False) -> "OwnKernel":
        return OwnKernel(name or self.name, folder, self._terms.for_child(folder, private=private), is_child=True)

    async def close(self, *, now: bool = False) -> None:
        async with self._changing:
            spare, self._spare = self._spare, None
            self._manager = self._manager or spare
            await self._end(now=now or spare is not None)
        if not self._is_child:
            self._terms.forks.close()

    async def _end(self, *, now: bool) -> None:
        manager, self._manager = self._manager, None
        if manager:
            # A caller that is cancelled must not leave the kernel behind.
            await asyncio.shield(end_kernel(manager, now=now))
