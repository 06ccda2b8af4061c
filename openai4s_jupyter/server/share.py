"""The routes under `share`: make a bundle, follow it, download it and push it."""

import asyncio
import posixpath
import tempfile

from ..engine.errors import UserError
from ..share.api import Work
from ..share.publish import push, write_zip
from ..share.sharing import Original
from .handler import Handler, route
from .share_wire import Pushed, PushRequest, SharePreview, ShareRequest
from .shares import stop

_PUSH_MINUTES = 15


class PreviewHandler(Handler):
    @route
    async def get(self) -> None:
        notebook, shares = self.notebook, self.service.shares
        original = await shares.result(Work(Original.read(notebook)))
        self.answer(
            SharePreview(
                folder=f"{notebook.stem}-bundle",
                has_chat=bool(original.history.exchanges),
                outside=tuple(original.plans[0].outside),
                latest=shares.current(notebook),
            )
        )


class ShareHandler(Handler):
    @route
    async def post(self) -> None:
        notebook, request = self.notebook, self.body(ShareRequest)
        if self.settings["serverapp"].gateway_config.gateway_enabled:
            raise UserError("Kernels run on a gateway here, and a replay needs the kernel's files and packages.")
        beside = posixpath.dirname(self.get_query_argument("path").strip("/"))
        folder = self.service.visible(posixpath.normpath(posixpath.join(beside, request.folder.strip())))
        if folder is None:
            raise UserError(f"{request.folder} is hidden, or is not in Jupyter's folder. Choose another.")
        self.answer(self.service.shares.start(notebook, folder, request).state)

    @route
    async def get(self) -> None:
        self.answer(self.service.shares.latest(self.notebook).state)

    @route
    async def delete(self) -> None:
        share = self.service.shares.latest(self.notebook)
        await stop(share.work)
        self.answer(share.state)


class ZipHandler(Handler):
    @route
    async def get(self) -> None:
        folder = self.service.shares.bundle(self.notebook)
        with tempfile.TemporaryFile() as file:
            await asyncio.to_thread(write_zip, folder, file)
            await self.attach(file, f"{folder.name}.zip", "application/zip")


class PushHandler(Handler):
    @route
    async def post(self) -> None:
        request, shares = self.body(PushRequest), self.service.shares
        work = Work(push(shares.bundle(self.notebook), request.remote.strip(), request.branch.strip()))
        try:
            self.answer(Pushed(link=await asyncio.wait_for(shares.result(work), _PUSH_MINUTES * 60)))
        except TimeoutError:
            raise UserError(f"Git had not finished after {_PUSH_MINUTES} minutes, and was stopped.") from None


ROUTES: list[tuple[str, type[Handler]]] = [
    ("share", ShareHandler),
    ("share/preview", PreviewHandler),
    ("share/zip", ZipHandler),
    ("share/push", PushHandler),
]
