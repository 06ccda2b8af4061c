"""Decides whether an action goes ahead: by rule, by posture, or by asking."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..artifacts.places import original_of
from ..engine.allowance import narrowest
from ..engine.questions import Answer, Choice, Question
from ..engine.values import Posture
from ..kernel.sandbox import is_out_of_sight
from ..ledger.redaction import PLACEHOLDER
from .rules import READING, RUNNING, Grants, Rule
from .tool import OUTSIDE, Need, ToolError

Ask = Callable[[int, Question], Awaitable[Answer]]
"""Given the step. Raises `StoppedError` if Stop comes first."""


class DeniedError(ToolError):
    """The action did not happen."""

    def __init__(self, message: str, note: str = "") -> None:
        super().__init__(message + note)
        self.note = note
        """What the user said with it."""


@dataclass(frozen=True)
class Approval:
    source: str
    remark: str = ""
    """For the model: what the user changed or said."""


@dataclass
class Gate:
    workspace: Path
    grants: Grants
    posture: Callable[[], Posture]
    """The chat's, which the user may change at any time."""
    ask: Ask | None
    """`None` when nobody is there."""
    offers_auto: bool
    wait_to_ask: Callable[[], Awaitable[None]] | None = None
    """Until no other question is open. Raises `StoppedError` if Stop comes first."""
    is_isolated: bool = False
    """Then a tool, which runs outside the sandbox, must not be a way around it."""
    reads_outside: Callable[[], bool] = lambda: False
    """Whether `auto` covers reading beyond the workspace."""
    _chosen: set[Choice] = field(default_factory=set)
    """The answers given in this turn, to its children too."""

    @property
    def auto_for_turn(self) -> bool:
        return "auto_turn" in self._chosen

    def narrowed(self, widest: Posture) -> "Gate":
        """For a frame whose posture follows this one's, up to `widest`."""
        gate = replace(self, posture=lambda: narrowest(self.posture(), widest))
        return replace(gate, offers_auto=False, _chosen=set()) if widest == "ask" else gate

    def could_allow(self, tool: str, standing: Sequence[Rule], *, reads_only: bool, always_asks: bool) -> bool:
        posture = self.posture()
        if self.ask or reads_only:
            return True
        rules = [rule for rule in standing if rule.tool in (tool, "*")]
        if posture == "read-only" or any(rule.effect == "deny" and rule.path is None for rule in rules):
            return False
        by_posture = posture == "all" or (posture == "auto" and not always_asks)
        return by_posture or any(rule.effect == "allow" for rule in rules)

    def forbids_reading(self) -> Callable[[Path], bool]:
        """For a tool that reads many files after one approval."""
        return self.grants.forbidden(self.workspace) or (lambda _: False)

    def check_may_run_code(self) -> None:
        """For what runs code under another name than a cell's."""
        if any(rule.effect == "deny" and rule.covers((RUNNING,), None) for rule in self.grants.rules(self.workspace)):
            raise DeniedError("Not allowed: a standing rule says never to run code here.")

    def may_ask(self, *, reasons: bool) -> bool:
        """Whether a change may come to a question, so that it is worth working out what to show."""
        return self.ask is not None and (reasons or (self.posture() == "ask" and not self.auto_for_turn))

    async def admit(self, step: int, tool: str, need: Need) -> Approval:
        """Return what may run, or raise `DeniedError`."""
        if self._is_allowed(tool, need):
            return Approval(need.source)
        if self.ask is None:
            why = f" because it {' and '.join(need.reasons)}" if need.reasons else ""
            raise DeniedError(f"Not allowed: this needs approval{why}, and nobody is here to give it.")
        if self.wait_to_ask:
            await self.wait_to_ask()
            # The answer to an earlier question may have settled this one.
            if self._is_allowed(tool, need):
                return Approval(need.source)
        rule = self._rule_for(tool, need)
        return self._heed(await self.ask(step, self._question(tool, need, rule)), need, rule)

    def _is_allowed(self, tool: str, need: Need) -> bool:
        """Without a question. Raises `DeniedError` where no answer could allow it."""
        names = (tool,) if need.changes else (tool, READING)
        standing = self.grants.rules(self.workspace)
        paths = {need.path, need.path and original_of(self.workspace, need.path)} if standing else ()
        rules = [rule for rule in standing if any(rule.covers(names, x) for x in paths)]
        posture = self.posture()
        if denial := next((rule for rule in rules if rule.effect == "deny"), None):
            raise DeniedError(f"Not allowed: a standing rule says never to use {denial.tool} here.")
        if need.changes and posture == "read-only":
            raise DeniedError("Not allowed: this turn is read-only.")
        # A rule about a path answers for that path. One about a whole tool is no wider than `auto`.
        if any(rule.path for rule in rules):
            return True
        if self.is_isolated and need.path and is_out_of_sight(self.workspace, need.path):
            return False
        if posture == "all":
            return True
        if posture == "auto" and not need.changes and need.reasons == (OUTSIDE,) and self.reads_outside():
            return True
        return not need.reasons and (not need.changes or bool(rules) or posture == "auto" or self.auto_for_turn)

    def _rule_for(self, tool: str, need: Need) -> Rule | None:
        if self.grants.locked or (need.reasons and need.path is None):
            return None
        path = str(original_of(self.workspace, need.scope or need.path)) if need.path else None
        return Rule(tool=tool if need.changes else READING, path=path, workspace=str(self.workspace))

    def _question(self, tool: str, need: Need, rule: Rule | None) -> Question:
        choices: list[Choice] = ["once"]
        if self.offers_auto and self.posture() == "ask" and need.changes and not self.auto_for_turn:
            choices += ["auto_turn", "auto_chat"]
        if rule and need.changes and self.offers_auto:
            choices.append("always")
        shown = repr((tool, need.title, need.source, need.before, need.cell_id, need.path))
        return Question(
            id=secrets.token_hex(6),
            digest=hashlib.sha256(shown.encode()).hexdigest(),
            title=need.title,
            tool=tool,
            language=need.language,
            source=need.source,
            before=need.before,
            editable=need.editable,
            cell_id=need.cell_id,
            rebinds=need.rebinds,
            reasons=need.reasons,
            rule=rule.description if rule else None,
            choices=(*choices, "deny"),
        )

    def _heed(self, answer: Answer, need: Need, rule: Rule | None) -> Approval:
        note = f" The user says: {answer.note}" if answer.note else ""
        if answer.choice == "deny":
            raise DeniedError("The user did not allow this, so it did not happen.", note)
        if need.changes and self.posture() == "read-only":
            raise DeniedError("Not allowed: this turn is read-only.")
        self._chosen.add(answer.choice)
        # A folder is asked about only once.
        if rule and (answer.choice == "always" or not need.changes):
            self.grants.add(rule)
        if not need.editable or answer.source is None or answer.source == need.source:
            return Approval(need.source, note.strip())
        refuse_placeholders(answer.source)
        return Approval(answer.source, f"The user changed it to:\n{answer.source}\n{note.strip()}".strip())


def refuse_placeholders(text: str) -> None:
    if placeholder := PLACEHOLDER.search(text):
        raise ToolError(
            f"Refused: {placeholder[0]} stands for a secret that was hidden from you, and is never run or written. "
            "Read the secret from its environment variable instead."
        )
