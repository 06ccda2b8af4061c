"""OpenAI's Responses API, with nothing stored at the provider."""

import hashlib
from collections.abc import Sequence

from ..engine.model import Request
from ..engine.values import ToolCall, ToolResult, Usage, UserMessage
from .adapter import Adapter, arguments_text, data_url, portable_id
from .draft import Draft, Json, Kind, Piece, count

_SMALLEST_LIMIT = 16
_KINDS: dict[str, Kind] = {"message": "text", "function_call": "call", "reasoning": "thought"}


def _content(message: UserMessage | ToolResult) -> str | list[Json]:
    images = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in message.images]
    return [{"type": "input_text", "text": message.text}, *images] if images else message.text


class Responses(Adapter):
    history_field = "input"

    @property
    def url(self) -> str:
        return f"{self.root}/responses"

    def fields(self, request: Request) -> Json:
        fields: Json = {"model": self.profile.model, "stream": True, "store": False}
        if request.tools:
            fields["tools"] = [{"type": "function", **dict(tool), "strict": False} for tool in request.tools]
        if request.cache_key:
            fields["prompt_cache_key"] = hashlib.sha256(request.cache_key.encode()).hexdigest()[:32]
        if request.max_output_tokens:
            fields["max_output_tokens"] = max(request.max_output_tokens, _SMALLEST_LIMIT)
        return fields

    def opening(self, system: str) -> list[Json]:
        # Some models do not cache the top-level `instructions`.
        return [{"role": "system", "content": system}] if system else []

    def said(self, reply: Sequence[Piece], reasoning: str) -> list[Json]:
        items: list[Json] = []
        for piece, native in reply:
            match piece:
                case str():
                    items.append({"type": "message", "role": "assistant", "content": piece} | native)
                case ToolCall():
                    call = {"call_id": portable_id(piece.id), "name": piece.name}
                    items.append({"type": "function_call", **call, "arguments": arguments_text(piece)})
                case None:
                    items.append(native)
        # Reasoning is refused without the item that it led to.
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return items

    def heard(self, results: Sequence[ToolResult], user: UserMessage | None) -> list[Json]:
        items: list[Json] = [
            {"type": "function_call_output", "call_id": portable_id(result.call_id), "output": _content(result)}
            for result in results
        ]
        return [*items, {"role": "user", "content": _content(user)}] if user else items

    def read(self, event: Json, draft: Draft) -> None:
        if "output" in event and "type" not in event:
            # A server that ignores `stream` sends one whole response.
            event = {"type": f"response.{event.get('status', 'completed')}", "response": event}
        item = event.get("item") or {}
        # llama.cpp sends no index, and some proxies change an item's id from event to event.
        key = event.get("output_index", event.get("item_id") or item.get("id"))
        match event["type"].removeprefix("response."):
            case "output_item.added" if item["type"] in _KINDS:
                draft.part(key, _KINDS[item["type"]])
            case "output_text.delta" | "refusal.delta":
                draft.add(key, "text", event["delta"])
            case "reasoning_summary_part.added" if event.get("summary_index"):
                draft.add(key, "thought", "\n\n")
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                draft.add(key, "thought", event["delta"])
            case "function_call_arguments.delta":
                draft.add(key, "call", event["delta"])
            case "output_item.done" if item["type"] in _KINDS:
                _finish(item, key, draft)
            case "completed" | "incomplete" | "failed":
                response = event["response"]
                for place, whole in enumerate(() if draft.parts else response.get("output") or ()):
                    if whole["type"] in _KINDS:
                        _finish(whole, place, draft)
                reason = (response.get("incomplete_details") or {}).get("reason")
                draft.ended = True
                draft.refusal = reason if reason == "content_filter" else None
                draft.truncated = event["type"] == "response.incomplete"
                draft.usage = _usage(response.get("usage") or {})


def _finish(item: Json, key: object, draft: Draft) -> None:
    part = draft.part(key, _KINDS[item["type"]])
    if part.kind == "call":
        part.id, part.name = item.get("call_id") or "", item["name"]
        if not part.chunks:
            draft.add(key, "call", item.get("arguments"))
    elif part.kind == "text":
        part.native = {"phase": item["phase"]} if item.get("phase") else {}
        if not any(other.chunks for other in draft.parts.values() if other.kind == "text"):
            draft.add(key, "text", "".join(content.get("text", "") for content in item.get("content") or ()))
    elif item.get("encrypted_content"):
        part.native = {name: item[name] for name in ("type", "id", "encrypted_content")} | {"summary": []}


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        input_tokens=count(usage.get("input_tokens")),
        output_tokens=count(usage.get("output_tokens")),
        cached_input_tokens=count(details.get("cached_tokens")),
        cache_write_tokens=count(details.get("cache_write_tokens")),
    )
