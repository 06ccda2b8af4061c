"""One way to reach one model, and how the command line names it."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Self, TypedDict, Unpack
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, JsonValue, ValidationError, field_validator, model_validator
from pydantic_core import PydanticCustomError

from ..engine.errors import ModelError, UserError, describe
from ..engine.values import Value
from .presets import LOCAL, Preset, preset, presets

OWN_KEY_VARIABLE = "OPENAI4S_API_KEY"
DEFAULT_LOCAL_MODEL = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M"
SMALLEST_WINDOW = 1024

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")]
HeaderValue = Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$", max_length=8000)]
_OURS_TO_SET = {"messages", "input", "contents", "stream", "tools"}


def _invalid(message: str) -> PydanticCustomError:
    return PydanticCustomError("profile", "{message}", {"message": message})


class ReasoningOption(Value):
    id: Annotated[str, Field(min_length=1, max_length=40)]
    path: Annotated[str, Field(pattern=r"^\w+(\.\w+){0,5}$")]
    """Where `value` goes in the request, such as `reasoning.effort`."""
    value: JsonValue


class Settings(Value):
    """The part of a profile that holds no secret. `None` means: find out, or take the provider's own."""

    model_config = ConfigDict(str_strip_whitespace=True)

    name: Annotated[str, Field(min_length=1, max_length=500)]
    provider: str
    model: Annotated[str, Field(min_length=1, max_length=480)]
    base_url: Annotated[str, Field(max_length=2000)] | None = None
    key_variable: str | None = None
    """The environment variable that holds the key. Without one, the key is the one stored with the profile."""
    window: Annotated[int, Field(ge=SMALLEST_WINDOW, le=100_000_000)] | None = None
    tools: bool | None = None
    vision: bool | None = None
    body: dict[str, JsonValue] = Field(default={})
    """Merged into each request. `null` removes a field."""
    reasoning_options: tuple[ReasoningOption, ...] | None = None
    reasoning: str | None = None
    """The id of the chosen option. With none, nothing about reasoning is sent."""
    stall_seconds: Annotated[float, Field(gt=0, le=86_400)] | None = None

    @field_validator("base_url")
    @classmethod
    def _clean_url(cls, url: str | None) -> str | None:
        if not url:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
            raise _invalid("must be a URL such as https://HOST/v1")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise _invalid("must hold no password or query; give the key or a header instead")
        return re.sub(r"/(chat/completions|responses|messages)$", "", url.rstrip("/"))

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.provider not in presets():
            raise _invalid(f"the provider must be one of {', '.join(presets())}")
        if self.provider == LOCAL and self.base_url:
            raise _invalid("a local model has no URL; use openai-compatible for a server that already runs")
        if self.provider != LOCAL and not self.url:
            raise _invalid(f"{self.provider} needs a base URL such as {self.preset.example_url}")
        if self.reasoning is not None and self.reasoning not in (option.id for option in self.options):
            raise _invalid(f"there is no reasoning option {self.reasoning!r}")
        if taken := _OURS_TO_SET & {*self.body, *(option.path.split(".")[0] for option in self.options)}:
            raise _invalid(f"a profile cannot set {', '.join(sorted(taken))} in the request")
        return self

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def preset(self) -> Preset:
        return preset(self.provider)

    @property
    def url(self) -> str:
        return self.base_url or self.preset.url or ""

    @property
    def options(self) -> tuple[ReasoningOption, ...]:
        if self.reasoning_options is not None:
            return self.reasoning_options
        path = self.preset.effort_path
        return tuple(ReasoningOption(id=effort, path=path, value=effort) for effort in self.preset.efforts)

    @property
    def key_place(self) -> str:
        return self.key_variable or "the model's settings"

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The variables whose key may go to this endpoint."""
        return (*(self.preset.key_variables if self.url == self.preset.url else ()), OWN_KEY_VARIABLE)


class Profile(Settings):
    headers: dict[HeaderName, HeaderValue] = Field(default={}, repr=False)

    def check_key(self, key: str | None) -> None:
        if not key and self.preset.needs_key and self.url == self.preset.url and not self.headers:
            raise ModelError("auth", f"{self.preset.title} needs a key. Put one in {self.key_place}.")
        if key and not (key.isascii() and key.isprintable()):
            raise ModelError("auth", f"The key in {self.key_place} holds characters that no key has. Copy it again.")


def checked_profile(fields: Mapping[str, object]) -> Profile:
    try:
        return Profile.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"The model's settings are not valid: {describe(error)}.") from None


class Traits(TypedDict, total=False):
    """What the user says of a model, in the place of what would be found out."""

    window: int | None
    tools: bool | None
    vision: bool | None


def adjusted(profile: Profile, *, base_url: str | None = None, **traits: Unpack[Traits]) -> Profile:
    """The profile with the command line's options. Its credentials do not follow it to another URL."""
    changes: dict[str, object] = dict(traits)
    if base_url is not None:
        changes |= {"base_url": base_url, "key_variable": OWN_KEY_VARIABLE, "headers": {}}
    changes = {name: value for name, value in changes.items() if value is not None}
    return checked_profile(dict(profile) | changes) if changes else profile


def profile_from(spec: str, *, base_url: str | None = None, **traits: Unpack[Traits]) -> Profile:
    """The profile for PROVIDER:NAME or `local`."""
    provider, _, model = spec.partition(":")
    if provider == LOCAL:
        model = model or DEFAULT_LOCAL_MODEL
    if not model:
        raise UserError(f"Name the model as PROVIDER:NAME, not {spec!r}. The providers are: {', '.join(presets())}.")
    known = preset(provider)
    if provider != LOCAL and not (base_url or known.url):
        raise UserError(f"{provider} needs the endpoint's address: add --base-url {known.example_url}.")
    variables = (OWN_KEY_VARIABLE,) if base_url else known.key_variables
    variable = next(filter(os.environ.get, variables), next(iter(variables), None))
    named = {"name": f"{provider}:{model}", "provider": provider, "model": model}
    return checked_profile(named | {"base_url": base_url, "key_variable": variable, **traits})
