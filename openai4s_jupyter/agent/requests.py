"""Sends a frame's requests: streamed to the user, metered, and within the quota."""

import secrets
from collections.abc import Callable

from ..engine.events import Metered, Replied
from ..engine.fences import spoken
from ..engine.live import Drafted, Waiting
from ..engine.model import Model, ReplyListener, Request
from ..engine.values import ModelTraits, Reply, Usage, UserMessage
from ..llm.profiles import Profile
from .frame import Frame


class Requests:
    def __init__(self, frame: Frame, profile: Callable[[], Profile], user: str) -> None:
        self._frame = frame
        self._profile = profile
        self._user = user
        self._model: Model | None = None

    @property
    def traits(self) -> ModelTraits | None:
        return self._model.traits if self._model else None

    async def model(self) -> Model:
        """As the user has it set now, so that a change takes effect on the next request."""
        frame, waited = self._frame, False

        def progress(text: str) -> None:
            nonlocal waited
            waited = True
            frame.live(Waiting(text=text))

        model = await frame.services.models.open(self._profile(), progress)
        if waited:
            frame.live(Waiting(text=""))
        if model is not self._model:
            self._model = model
            frame.services.learn_secrets()
        frame.window = model.traits.window
        return model

    async def ask(self, step: int, request: Request) -> Reply:
        """With the model for which the request was made."""
        assert self._model
        listener = _Streamer(self._frame, self._model, self._user)
        try:
            reply = await self._model.reply(request, listener)
        except BaseException:
            # The user has read what arrived, so it stays in the record. None of it runs.
            if text := "".join(listener.parts).strip():
                self._frame.emit(
                    Replied(step=step, reply=Reply(text=text), prose=spoken(text), action="none", cut_short=True)
                )
            raise
        if listener.input_tokens:
            self._frame.gauge.calibrate(listener.input_tokens)
        return reply

    async def complete(self, system: str, prompt: str, max_tokens: int | None = None) -> Reply:
        """One request outside the history."""
        model, redact = await self.model(), self._frame.services.redactor.text
        request = Request(redact(system), (), [UserMessage(text=redact(prompt))], max_output_tokens=max_tokens)
        reply = await model.reply(request, _Meter(self._frame, model, self._user))
        return Reply(text=spoken(reply.text).strip(), truncated=reply.truncated)


class _Meter(ReplyListener):
    def __init__(self, frame: Frame, model: Model, user: str) -> None:
        self.input_tokens: int | None = None
        self._frame = frame
        self._label = model.traits.label
        self._user = user

    def sending(self) -> None:
        self._frame.services.quota.check(self._user)

    def metered(self, usage: Usage) -> None:
        self.input_tokens = usage.input_tokens
        row = Metered(usage_id=secrets.token_hex(8), model=self._label, user=self._user, usage=usage)
        self._frame.emit(row)
        self._frame.services.quota.add(row)


class _Streamer(_Meter):
    def __init__(self, frame: Frame, model: Model, user: str) -> None:
        super().__init__(frame, model, user)
        self.parts: list[str] = []
        self._retrying = False

    def sending(self) -> None:
        super().sending()
        if self._retrying:
            self._frame.live(Waiting(text=""))

    def text(self, delta: str) -> None:
        self.parts.append(delta)
        self._frame.live(Drafted(text=delta))

    def reasoning(self, delta: str) -> None:
        self._frame.live(Drafted(reasoning=delta))

    def retrying(self, seconds: float, cause: str) -> None:
        self.parts, self._retrying = [], True
        self._frame.live(Drafted(restart=True))
        self._frame.live(Waiting(text=f"{cause.rstrip('.')}. Trying again in {max(1, round(seconds))} s."))
