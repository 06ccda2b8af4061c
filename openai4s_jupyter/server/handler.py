"""What all our handlers share: who may call, how bodies are read, and how errors are told."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from jupyter_server.base.handlers import APIHandler
from pydantic import BaseModel, ValidationError
from tornado import web
from tornado.iostream import StreamClosedError

from ..agent.services import local_user
from ..engine.errors import ConflictError, ForbiddenError, ModelError, NotFoundError, UserError, describe, explain
from .access import authorize
from .app import Extension
from .service import Service
from .wire import Problem

M = TypeVar("M", bound=BaseModel)
H = TypeVar("H", bound="Handler")
P = ParamSpec("P")

LARGEST_BODY = 20_000_000

_STATUSES = {NotFoundError: 404, ConflictError: 409, ForbiddenError: 403, ModelError: 502}


def route(method: Callable[Concatenate[H, P], Awaitable[None]]) -> Callable[..., Awaitable[None] | None]:
    @functools.wraps(method)
    async def guarded(self: H, /, *args: P.args, **kwargs: P.kwargs) -> None:
        await authorize(self)
        try:
            await method(self, *args, **kwargs)
        except UserError as error:
            self.set_status(next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400))
            self.answer(Problem(message=self.redact(str(error))))
        except OSError as error:
            if error.errno is None or self._headers_written:
                raise
            self.set_status(400)
            self.answer(Problem(message=self.redact(explain(error))))

    return web.authenticated(guarded)


class Handler(APIHandler):
    def initialize(self, extension: Extension) -> None:
        self._extension = extension

    @property
    def service(self) -> Service:
        return self._extension.serve()

    @property
    def user(self) -> str:
        """Jupyter's own token login makes up a new name for each browser, which would reset a quota."""
        anonymous = self.current_user.name.startswith("Anonymous ")
        return local_user() if anonymous else str(self.current_user.username)

    @property
    def notebook(self) -> Path:
        path = self.get_query_argument("path").strip("/")
        if not (file := self.service.locate(path)).is_file():
            raise NotFoundError(f"There is no notebook {path}.")
        return file

    def redact(self, text: str) -> str:
        return self._extension.service.redactor.text(text) if self._extension.service else text

    def body(self, model: type[M]) -> M:
        if len(self.request.body) > LARGEST_BODY:
            raise UserError(f"The request is larger than {LARGEST_BODY:,} bytes.")
        try:
            return model.model_validate_json(self.request.body)
        except ValidationError as error:
            raise UserError(f"The request is not valid: {describe(error)}.") from None

    def answer(self, value: BaseModel | Sequence[BaseModel] | None = None) -> None:
        if value is None:
            self.set_status(204)
            self.finish()
        elif isinstance(value, BaseModel):
            self.finish(value.model_dump_json())
        else:
            self.finish(f"[{','.join(item.model_dump_json() for item in value)}]")

    async def attach(self, file: IO[bytes], name: str, media_type: str) -> None:
        """Answer with a download, so that a page which an agent wrote never runs in Jupyter's origin."""
        self.set_attachment_header(name)
        self.set_header("Content-Type", media_type)
        file.seek(0)
        with suppress(StreamClosedError):
            while part := await asyncio.to_thread(file.read, 1 << 20):
                self.write(part)
                await self.flush()
            await self.finish(set_content_type=media_type)

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs.get("exc_info", (None, None))[1]
        unexpected = "The server failed; its log has the details."
        message = (error.log_message or self._reason) if isinstance(error, web.HTTPError) else unexpected
        self.answer(Problem(message=message))
