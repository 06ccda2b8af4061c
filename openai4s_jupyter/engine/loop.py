"""The loop: ask the model, do its one action, tell it what happened, until the turn has a reason to stop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from .completion import NOT_ACCEPTED, Completion
from .errors import ModelError, QuotaError
from .events import CallEnded, Observed, Replied, TurnEnded
from .ports import Outcome, Ports
from .progress import EXPLANATIONS
from .routing import Batch, Finalize, NoAction, RunCell, route
from .stop import StoppedError
from .submission import MalformedError, from_call, from_submission
from .values import Reply, ToolCall, ToolResult

# Worded by measurement: a small model that is shown its code in a fence sends it bare again.
_UNFENCED = "Nothing ran. Put that code in a Markdown code block. Begin your reply with ```{language}"
_KINDS: dict[type, Literal["cell", "calls", "finalize", "none"]] = {
    RunCell: "cell",
    Batch: "calls",
    Finalize: "finalize",
    NoAction: "none",
}


async def run_steps(ports: Ports, *, max_steps: int, reminder: Callable[[], str] | None) -> TurnEnded:
    """`reminder` answers prose with no action. Without one a person is there, and prose ends the turn."""
    reminded = False
    for step in range(1, max_steps + 1):
        try:
            reply = await ports.stop.race(_query(ports, step))
        except StoppedError:
            return TurnEnded(stop_reason="cancelled")
        except (ModelError, QuotaError) as error:
            reason: Literal["quota", "model_error"] = "quota" if isinstance(error, QuotaError) else "model_error"
            return TurnEnded(stop_reason=reason, message=str(error))

        routed = route(reply, may_run=ports.executor.may_run)
        kind = _KINDS[type(routed.action)]
        ports.emit(Replied(step=step, reply=reply, prose=routed.prose, action=kind, code=routed.unrun))
        match routed.action:
            case Finalize(call):
                outcome = await _finalize(ports, step, call)
            case Batch() as batch:
                outcome = await ports.executor.run_batch(step, batch)
            case RunCell() as cell:
                outcome = await _submit(ports, await ports.executor.run_cell(step, cell), cell)
            case NoAction(meant_to_act=True) if reminder or not reminded:
                reminded = True
                outcome = Outcome("" if reply.truncated else _UNFENCED.format(language=ports.executor.language))
            case NoAction() if reminder:
                outcome = Outcome(reminder())
            case NoAction() if ports.steered() and step < max_steps:
                outcome = Outcome()
            case NoAction():
                return TurnEnded(stop_reason="cancelled" if ports.stop.requested else "awaiting_user")
        if text := "\n".join(filter(None, (outcome.observation, routed.notice, outcome.advice))):
            ports.emit(Observed(step=step, text=text, images=outcome.images))

        if ports.stop.requested:
            return TurnEnded(stop_reason="cancelled")
        if ports.steered() and step < max_steps:
            continue
        if outcome.completion:
            return TurnEnded(stop_reason="completed", completion=outcome.completion)
        if stalled := ports.stalled():
            return TurnEnded(stop_reason="no_progress", progress_reason=stalled, message=EXPLANATIONS[stalled])
    return TurnEnded(stop_reason="max_steps", message=f"The turn reached its limit of {max_steps} steps.")


async def _query(ports: Ports, step: int) -> Reply:
    while True:
        try:
            return await ports.ask(step, await ports.context.request())
        except ModelError as error:
            if error.fault != "overflow":
                raise
            await ports.context.shrink(error)


async def _finalize(ports: Ports, step: int, call: ToolCall) -> Outcome:
    status: Literal["ok", "failed", "malformed"]
    try:
        completion = from_call(call)
        refusal = await _refusal(ports, completion, None)
        status = "failed" if refusal else "ok"
    except MalformedError as error:
        refusal, status = str(error), "malformed"
    result = ToolResult(call_id=call.id, name=call.name, text=refusal or "Answer received.", ok=not refusal)
    ports.emit(CallEnded(step=step, result=result, status=status))
    return Outcome() if refusal else Outcome(completion=completion)


async def _submit(ports: Ports, outcome: Outcome, cell: RunCell) -> Outcome:
    if outcome.submission is None:
        return outcome
    try:
        completion = from_submission(outcome.submission)
        refusal = await _refusal(ports, completion, cell.source)
    except MalformedError as error:
        refusal = f"{NOT_ACCEPTED} {error}"
    told = "\n".join(filter(None, (outcome.observation, refusal or "Answer received.")))
    if refusal:
        return replace(outcome, observation=told)
    return replace(outcome, observation=told, completion=completion, advice="")


async def _refusal(ports: Ports, completion: Completion, source: str | None) -> str:
    faults = await ports.refusals(completion, source)
    return "\n- ".join((f"{NOT_ACCEPTED} Do the work or drop the claim:", *faults)) if faults else ""
