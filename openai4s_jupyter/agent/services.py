"""What all the notebooks of one process share."""

import getpass
import os
from collections.abc import Collection
from pathlib import Path
from typing import Unpack

from pydantic import TypeAdapter, ValidationError

from ..connectors.pool import ConnectorPool
from ..connectors.store import Catalogue, ConnectorStore
from ..engine.errors import ForbiddenError, UserError, describe
from ..engine.values import Posture
from ..inkernel.secrets import find_secrets
from ..ledger.redaction import Redactor
from ..llm.pool import ModelPool
from ..llm.profile import Traits
from ..llm.profiles import Profile, Profiles, profile_from
from ..tools.rules import Grants, Rule
from .quota import Quota
from .settings import POSTURES, OpenAI4S


def local_user() -> str:
    try:
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):
        # A container often runs under a number that has no name.
        return "user"


def configured_grants(settings: OpenAI4S) -> Grants:
    try:
        rules = TypeAdapter(list[Rule]).validate_python(settings.rules) if settings.rules else []
    except ValidationError as error:
        raise UserError(f"The setting OpenAI4S.rules is wrong: {describe(error)}.") from None
    return Grants(rules, locked="rules" in settings.locked)


class Services:
    def __init__(self, settings: OpenAI4S) -> None:
        self.settings = settings
        self.grants = configured_grants(settings)
        default = profile_from(settings.model, base_url=settings.base_url or None) if settings.model else None
        self.profiles = Profiles(settings.profiles, locked="profiles" in settings.locked, default=default)
        self.models = ModelPool(self.profiles)
        self.quota = Quota(settings.token_quota, settings.cost_quota)
        self.redactor = Redactor()
        self.connectors = ConnectorStore(settings.connectors, locked="connectors" in settings.locked)
        self.sessions = ConnectorPool(self.redactor)
        self.learn_secrets()

    def learn_secrets(self) -> None:
        declared = {name: os.environ.get(name, "").strip() for name in self.settings.secrets}
        self.redactor.add(find_secrets(os.environ) | declared | self.profiles.secrets())
        self.read_connectors()

    @property
    def connector_names(self) -> Collection[str]:
        return self.connectors.read().connectors.keys()

    def read_connectors(self) -> Catalogue:
        """Their secrets are known from here on."""
        catalogue = self.connectors.read()
        self.redactor.add(catalogue.secrets())
        return catalogue

    @property
    def default_posture(self) -> Posture:
        return POSTURES[POSTURES.index(self.settings.approve)]

    @property
    def postures(self) -> tuple[Posture, ...]:
        """Those allowed, narrowest first."""
        return POSTURES[: POSTURES.index(self.default_posture) + 1] if "approve" in self.settings.locked else POSTURES

    def postures_in(self, workspace: Path) -> dict[str, Posture]:
        """What the user chose for each chat there, as far as it is still allowed."""
        return {chat: posture for chat, posture in self.grants.postures(workspace).items() if posture in self.postures}

    def check_posture(self, posture: str) -> Posture:
        if posture not in POSTURES:
            raise UserError(f"There is no posture {posture!r}. Choose one of {', '.join(POSTURES)}.")
        if posture not in self.postures:
            raise ForbiddenError(f"Your administrator allows no posture wider than {self.default_posture}.")
        return POSTURES[POSTURES.index(posture)]

    def check_model(self, spec: str | None, *, base_url: str | None, **traits: Unpack[Traits]) -> Profile:
        """For a caller that names its own. From here on its key is a secret."""
        profile = self.profiles.resolve(spec, base_url=base_url, **traits)
        if key := self.profiles.key(profile):
            self.redactor.add({f"{profile.provider}_key": key})
        profile.check_key(key)
        return profile

    def check_steps(self, steps: int | None) -> int:
        most: int = self.settings.max_steps
        if steps is not None and steps < 1:
            raise UserError("A turn needs at least 1 step.")
        if steps and steps > most and "max_steps" in self.settings.locked:
            raise ForbiddenError(f"Your administrator allows at most {most} steps in a turn.")
        return steps or most

    def check_isolate(self, isolate: bool | None) -> bool:
        if isolate is False and self.settings.isolate and "isolate" in self.settings.locked:
            raise ForbiddenError("Your administrator allows only isolated kernels.")
        return bool(self.settings.isolate if isolate is None else isolate)

    @property
    def send_data(self) -> bool:
        chosen = None if "send_data" in self.settings.locked else self.grants.send_data
        return bool(self.settings.send_data if chosen is None else chosen)

    async def close(self) -> None:
        await self.sessions.close()
        await self.models.aclose()
        await self.quota.book.close()
