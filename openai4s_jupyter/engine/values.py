"""Provider-neutral values: what is said to a model, and what comes back."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Posture = Literal["read-only", "ask", "auto", "all"]
Mode = Literal["analysis_run", "reusable_pipeline", "codebase_change"]
Language = Literal["python", "r"]
StopReason = Literal[
    "completed", "awaiting_user", "cancelled", "max_steps", "no_progress", "model_error", "quota", "interrupted"
]
ProgressReason = Literal["same_action", "malformed_calls", "similar_error", "repeated_text"]


class Value(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        json_schema_serialization_defaults_required=True,
    )


class Described(Value):
    """The docstrings of its fields enter its schema, as for a tool. Reading them would make every import slow."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Image(Value):
    media_type: str
    data: str
    """Base64."""


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, JsonValue]


class ToolCall(Value):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, so possibly malformed."""


class Opaque(Value):
    """A provider's own form of a reply, such as signed reasoning, to send back only to where it came from."""

    origin: str
    items: JsonValue


class UserMessage(Value):
    role: Literal["user"] = "user"
    text: str
    images: tuple[Image, ...] = ()


class Reply(Value):
    role: Literal["assistant"] = "assistant"
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    truncated: bool = False
    """The output limit cut the reply off."""
    opaque: Opaque | None = None


class ToolResult(Value):
    role: Literal["tool"] = "tool"
    call_id: str
    name: str
    text: str
    ok: bool
    images: tuple[Image, ...] = ()


Message = Annotated[UserMessage | Reply | ToolResult, Field(discriminator="role")]


class Passage(Value):
    """Something that was said in a chat."""

    by: Literal["user", "agent"]
    text: str


class Usage(Value):
    """What one HTTP request used. `None` is unknown, which is never zero."""

    input_tokens: int | None = None
    """All input, cached tokens included."""
    output_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None
    """US dollars."""


class ModelTraits(Value):
    label: str
    """PROVIDER:NAME."""
    window: int
    tools: bool
    vision: bool


class Meter(Value):
    """Tokens in the next request, by bucket."""

    window: int
    system: int
    text: int
    images: int
    calls: int
    opaque: int

    @property
    def total(self) -> int:
        return self.system + self.text + self.images + self.calls + self.opaque
