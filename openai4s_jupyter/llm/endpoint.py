"""A profile joined to its key, its wire format and a connection."""

import asyncio
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..engine.errors import ModelError
from .adapter import Adapter
from .chat import Chat
from .draft import Json
from .failures import failure
from .gemini import Gemini
from .messages import Messages
from .profile import Profile
from .responses import Responses

if TYPE_CHECKING:
    from .transport import Transport

ADAPTERS: dict[str, type[Adapter]] = {"chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini}


@dataclass(frozen=True)
class Endpoint:
    profile: Profile
    key: str | None = field(repr=False)
    transport: "Transport"

    def adapter(self, longest_reply: int | None = None) -> Adapter:
        return ADAPTERS[self.profile.preset.wire](self.profile, longest_reply)

    @cached_property
    def headers(self) -> dict[str, str]:
        header = self.profile.preset.key_header
        ours = {header: self.key} if header and self.key else self.adapter().headers(self.key)
        return ours | {name.lower(): value for name, value in self.profile.headers.items()}

    async def ask(self, url: str, body: Json | None = None, *, seconds: float) -> Any:
        """The JSON that a GET, or a POST of `body`, answers."""
        try:
            async with asyncio.timeout(seconds):
                answer = await self.transport.fetch(url, self.headers, json.dumps(body).encode() if body else None)
        except TimeoutError:
            raise ModelError("stalled", f"{url} did not answer in {seconds:.0f} s.") from None
        if answer.status != 200:
            raise failure(self.profile, self.key, answer.status, answer.headers, answer.text)
        try:
            return json.loads(answer.text)
        except ValueError:
            raise ModelError("bad_reply", f"{url} did not answer with JSON. Check the URL.") from None
