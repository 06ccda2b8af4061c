"""`host.llm`: a cell asks the chat's model."""

import asyncio
from typing import Annotated

from pydantic import Field

from ..engine.values import Value
from ..tools.tool import Done, Plan, Scene, Tool
from .requests import Requests

MOST_PROMPTS = 1000
_AT_ONCE = 8


class AskModel(Tool["AskModel.Arguments"]):
    name = "llm"
    description = "Ask the model, outside the chat's history."
    reads_only = True
    native = False

    class Arguments(Value):
        prompt: str | Annotated[list[str], Field(max_length=MOST_PROMPTS)]
        system: str | None = None
        max_tokens: Annotated[int, Field(ge=1)] | None = None

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def plan(self, arguments: Arguments, scene: Scene) -> Plan:
        prompts = [arguments.prompt] if isinstance(arguments.prompt, str) else arguments.prompt

        async def one(prompt: str) -> str:
            async with self._slots:
                return (await self._requests.complete(arguments.system or "", prompt, arguments.max_tokens)).text

        async def ask(_: str) -> Done:
            tasks = [asyncio.create_task(one(prompt)) for prompt in prompts]
            try:
                texts = await asyncio.gather(*tasks)
            finally:
                # After one failure the rest would be paid for and thrown away.
                for task in tasks:
                    task.cancel()
            return Done("\n\n".join(texts), value=texts[0] if isinstance(arguments.prompt, str) else list(texts))

        return Plan("Ask the model" + (f" {len(prompts)} times" if len(prompts) > 1 else ""), ask)
