"""The one way to a tool, for the model's calls and a cell's `host` calls: arguments, permission, record."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import ValidationError

from ..context.excerpt import excerpt
from ..engine.completion import FINALIZE
from ..engine.errors import UserError, describe
from ..engine.events import CallEnded, CallStarted, Event
from ..engine.routing import Batch
from ..engine.stop import Stop, StoppedError
from ..engine.values import ToolCall, ToolResult, ToolSpec
from ..ledger.database import LedgerError
from .permission import Approval, DeniedError, Gate
from .tool import Done, Need, Scene, Tool, ToolError

log = logging.getLogger(__name__)

MOST_CALLS = 16
_HOST_RECORD_CHARACTERS = 12_000

Status = Literal["ok", "failed", "malformed", "denied", "not_run"]
Via = Literal["model", "host"]


@dataclass(frozen=True)
class Dispatcher:
    tools: Mapping[str, Tool[Any]]
    gate: Gate
    scene: Callable[[int, int], Scene]
    """Given the step, and how many calls share it."""
    emit: Callable[[Event], None]
    stop: Stop

    def specs(self) -> tuple[ToolSpec, ...]:
        rules = () if self.gate.ask else self.gate.grants.rules(self.gate.workspace)
        return tuple(
            tool.spec
            for tool in self.tools.values()
            if tool.native
            and self.gate.could_allow(tool.name, rules, reads_only=tool.reads_only, always_asks=tool.always_asks)
        )

    async def run_batch(self, step: int, batch: Batch) -> None:
        """Leading reads overlap. From the first call that may change something, calls go one by one."""
        refused = {
            call.id: f"Not run: a reply may have at most {MOST_CALLS} calls." for call in batch.calls[MOST_CALLS:]
        }
        if batch.last_is_cut:
            refused[batch.calls[-1].id] = "Not run: the output limit cut this call off."
        calls = [call for call in batch.calls if call.id not in refused]
        scene = self.scene(step, len(calls))
        reads = next((index for index, call in enumerate(calls) if not self._reads(call)), len(calls))
        if reads > 1:
            await asyncio.gather(*(self.dispatch(call, scene) for call in calls[:reads]))
        for call in calls[reads if reads > 1 else 0 :]:
            await self.dispatch(call, scene)
        for call in (call for call in batch.calls if call.id in refused):
            self._end(call, step, Done(refused[call.id], ok=False), "malformed", "model", None)

    async def dispatch(self, call: ToolCall, scene: Scene, via: Via = "model") -> Done:
        started = time.monotonic()
        status: Status
        try:
            done = await self._attempt(call, scene, via)
            status = "ok" if done.ok else "failed"
        except (StoppedError, asyncio.CancelledError) as error:
            done, status = Done("Not finished: the user pressed Stop.", ok=False), "not_run"
            if isinstance(error, asyncio.CancelledError):
                self._end(call, scene.step, done, status, via, None)
                raise
        except LedgerError:
            raise
        except (UserError, OSError) as error:
            done = Done(str(error.strerror or error) if isinstance(error, OSError) else str(error), ok=False)
            kinds: dict[type, Status] = {DeniedError: "denied", _MalformedError: "malformed"}
            status = kinds.get(type(error), "failed")
        except Exception as error:
            # A tool may come from another package, and its failure is a result like any other.
            log.exception("The tool %s failed", call.name)
            done, status = Done(f"The tool failed: {type(error).__name__}: {error}", ok=False), "failed"
        told = await excerpt(
            scene.redactor.text(done.text), scene.cap if via == "model" else _HOST_RECORD_CHARACTERS, scene.blobs
        )
        self._end(call, scene.step, replace(done, text=told), status, via, time.monotonic() - started)
        return done

    async def _attempt(self, call: ToolCall, scene: Scene, via: Via) -> Done:
        if self.stop.requested:
            raise StoppedError
        tool = self._find(call, via)
        try:
            arguments = tool.arguments.model_validate_json(call.arguments.strip() or "{}")
        except ValidationError as error:
            raise _MalformedError(f"Invalid arguments for {call.name}: {describe(error)}.") from None
        plan = await tool.plan(arguments, replace(scene, call_id=call.id))
        started = CallStarted(step=scene.step, call=call, title=plan.title, cell_id=plan.cell_id, via=via)
        self.emit(started)
        need = plan.need or Need(
            f"{plan.title}?",
            changes=not tool.reads_only,
            source=call.arguments,
            reasons=("uses a tool whose effect is not known",) if not tool.reads_only else (),
        )
        approval: Approval = await self.gate.admit(scene.step, tool.name, need)
        if not tool.reads_only:
            await scene.commit()
        if self.stop.requested:
            raise StoppedError
        # A change is seen through, so that Stop never leaves half of one.
        done = await (self.stop.race(plan.run(approval.source)) if tool.reads_only else plan.run(approval.source))
        return replace(done, text=f"{done.text}\n{approval.remark}") if approval.remark else done

    def _find(self, call: ToolCall, via: Via) -> Tool[Any]:
        if call.name == FINALIZE:
            raise _MalformedError(f"{FINALIZE} must be the only call in its reply. The task has not ended.")
        tools = {name: tool for name, tool in self.tools.items() if (tool.native if via == "model" else tool.hosted)}
        if call.name not in tools:
            raise _MalformedError(
                f"There is no tool {call.name!r}. The tools are {', '.join(tools)}. Code runs from a fenced block."
            )
        return tools[call.name]

    def _reads(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].reads_only

    def _end(self, call: ToolCall, step: int, done: Done, status: Status, via: Via, seconds: float | None) -> None:
        result = ToolResult(
            call_id=call.id, name=call.name, text=done.text or "(nothing)", ok=done.ok, images=done.images
        )
        self.emit(CallEnded(step=step, result=result, status=status, seconds=seconds, via=via))


class _MalformedError(ToolError):
    pass
