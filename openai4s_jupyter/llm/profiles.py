"""The user's profiles, keys and choice, together with those that an administrator supplies."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Unpack

from pydantic import Field

from ..engine.errors import ConflictError, ForbiddenError, NotFoundError, UserError
from ..engine.values import ModelTraits, Value
from ..home import PrivateFile
from .presets import LOCAL, presets
from .profile import OWN_KEY_VARIABLE, Traits, adjusted, checked_profile
from .profile import Profile as Profile
from .profile import profile_from as profile_from

MOST_PROFILES = 100
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password|signature", re.IGNORECASE)
_LOCKED = "Your administrator has locked the list of models"


class Trial(Value):
    """How a test of a profile went."""

    ok: bool
    message: str
    traits: ModelTraits | None = None


class Entry(Value):
    profile: Profile
    key: str | None = Field(default=None, repr=False)
    trial: Trial | None = None

    @property
    def usable_key(self) -> str | None:
        variable = self.profile.key_variable
        return (os.environ.get(variable, "").strip() or None) if variable else self.key


class _Stored(Value):
    entries: dict[str, Entry] = Field(default={})
    current: str | None = None
    reasoning: dict[str, str | None] = Field(default={})
    """The user's choices for supplied profiles."""


def _supplied(fields: Mapping[str, object]) -> Entry:
    rest = {"name": f"{fields.get('provider')}:{fields.get('model')}", **fields}
    key = rest.pop("key", None)
    return Entry(profile=checked_profile(rest), key=str(key) if key else None)


def _reasoning(entry: Entry, choice: str | None) -> Entry:
    if choice == entry.profile.reasoning:
        return entry
    return Entry(profile=checked_profile(dict(entry.profile) | {"reasoning": choice}), key=entry.key)


class Profiles:
    """Reading costs one `stat`. The methods that change something block on the disk."""

    def __init__(
        self, supplied: Sequence[Mapping[str, object]] = (), *, locked: bool = False, default: Profile | None = None
    ) -> None:
        self.locked = locked
        self.supplied = {entry.profile.name: entry for entry in map(_supplied, supplied)}
        if default:
            self.supplied.setdefault(default.name, Entry(profile=default))
        self._default = default.name if default else next(iter(self.supplied), None)
        self._file = PrivateFile("models.json", _Stored)
        self._last_read: tuple[object, _Stored] = (None, _Stored())

    def entries(self) -> dict[str, Entry]:
        stored = self._read()
        entries = {} if self.locked else dict(stored.entries)
        for name, entry in self.supplied.items():
            choice = stored.reasoning.get(name, entry.profile.reasoning)
            offered = choice is None or any(option.id == choice for option in entry.profile.options)
            entries[name] = _reasoning(entry, choice) if offered else entry
        return entries

    def current(self) -> Profile | None:
        entries = self.entries()
        entry = entries.get(self._read().current or "") or entries.get(self._default or "")
        return entry.profile if entry else None

    def resolve(self, spec: str | None, *, base_url: str | None = None, **traits: Unpack[Traits]) -> Profile:
        """The profile with this name, or for this PROVIDER:NAME, or the current one."""
        if spec is None:
            profile = self.current()
        else:
            entries = self.entries()
            profile = entries[spec].profile if spec in entries else None
        if self.locked and (base_url or not profile):
            raise ForbiddenError(f"{_LOCKED}: {', '.join(self.supplied) or 'it is empty'}.")
        if profile:
            return adjusted(profile, base_url=base_url, **traits)
        if spec is None:
            raise UserError(
                "No model is set. Choose one in the panel, or pass --model PROVIDER:NAME (--model local needs no key)."
            )
        return profile_from(spec, base_url=base_url, **traits)

    def beside(self, profile: Profile, spec: str) -> Profile:
        """An agent's choice of a model. It cannot send anything to an endpoint that the user has not chosen."""
        if spec in (profile.name, profile.label, profile.model):
            return profile
        if spec in (entries := self.entries()):
            return entries[spec].profile
        provider, _, name = spec.partition(":")
        if provider not in presets() or not name:
            provider, name = profile.provider, spec
        if self.locked or provider != profile.provider or provider == LOCAL or not name.strip():
            names = ", ".join(dict.fromkeys((profile.name, *entries)))
            raise UserError(f"The user has not set up the model {spec!r}. Choose one of {names}.")
        return profile.model_copy(update={"model": name, "window": None, "tools": None, "vision": None})

    def key(self, profile: Profile) -> str | None:
        entry = self.entry_at(profile.name, profile.url)
        return Entry(profile=profile, key=entry.key if entry else None).usable_key

    def entry_at(self, name: str, url: str) -> Entry | None:
        """The entry of that name, only if it is for that endpoint: credentials never follow a changed URL."""
        entry = self.entries().get(name)
        return entry if entry and entry.profile.url == url else None

    def secrets(self) -> dict[str, str]:
        """Name to value, for every key and secret header that we hold."""
        entries = [*self._read().entries.values(), *self.supplied.values()]
        variables = {OWN_KEY_VARIABLE, *(entry.profile.key_variable or "" for entry in entries)}
        variables.update(*(preset.key_variables for preset in presets().values()))
        found = {name: os.environ[name].strip() for name in variables if name and os.environ.get(name)}
        for number, entry in enumerate(entries, 1):
            if entry.key:
                found[f"model-{number}-key"] = entry.key
            for header, value in entry.profile.headers.items():
                if _SECRET_HEADER.search(header):
                    found[f"model-{number}-{header}"] = value.removeprefix("Bearer ")
        return found

    def check_editable(self, name: str) -> None:
        if self.locked:
            raise ForbiddenError(f"{_LOCKED}.")
        if name in self.supplied:
            raise ForbiddenError(f"{name} comes from your administrator and cannot be changed.")

    def save(self, entry: Entry, *, replaces: str | None = None) -> None:
        """Add the entry and make it current, or put it in the place of another."""
        name = entry.profile.name
        self.check_editable(name)

        def change(stored: _Stored) -> dict[str, object]:
            if name != replaces and name in stored.entries:
                raise ConflictError(f"There is already a model named {name}. Give this one another name.")
            if replaces not in stored.entries and len(stored.entries) >= MOST_PROFILES:
                raise UserError(f"There can be at most {MOST_PROFILES} models. Delete one first.")
            entries = {name if old == replaces else old: kept for old, kept in stored.entries.items()}
            current = name if replaces in (None, stored.current) else stored.current
            return {"entries": entries | {name: entry}, "current": current}

        self._update(change)

    def delete(self, name: str) -> None:
        self.check_editable(name)
        self.entry(name)
        # No other profile takes its place: data goes only where the user chose to send it.
        self._update(
            lambda stored: {
                "entries": {other: entry for other, entry in stored.entries.items() if other != name},
                "current": None if stored.current == name else stored.current,
            }
        )

    def choose(self, name: str, reasoning: str | None = None) -> None:
        def change(stored: _Stored) -> dict[str, object]:
            entry = _reasoning(self.entry(name), reasoning)
            if name in self.supplied:
                return {"current": name, "reasoning": stored.reasoning | {name: reasoning}}
            return {"current": name, "entries": stored.entries | {name: entry}}

        self._update(change)

    def record(self, tried: Entry) -> None:
        """Keep a test's result, if what was tested is what is stored."""
        name = tried.profile.name

        def change(stored: _Stored) -> dict[str, object]:
            entry = stored.entries.get(name)
            same = entry and (entry.profile, entry.key) == (tried.profile, tried.key)
            return {"entries": stored.entries | {name: tried}} if same else {}

        self._update(change)

    def entry(self, name: str) -> Entry:
        entry = self.entries().get(name)
        if not entry:
            raise NotFoundError(f"There is no model named {name}.")
        return entry

    def _update(self, change: Callable[[_Stored], dict[str, object]]) -> None:
        self._file.update(lambda stored: stored.model_copy(update=change(stored)))
        self._last_read = (None, self._last_read[1])

    def _read(self) -> _Stored:
        try:
            status = self._file.path.stat()
        except FileNotFoundError:
            return _Stored()
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        if stamp != self._last_read[0]:
            self._last_read = (stamp, self._file.read())
        return self._last_read[1]
