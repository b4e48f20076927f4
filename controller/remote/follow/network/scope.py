"""The remote pods of one namespace in one target, what selects them, and how its copies there stand."""

import asyncio
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.api.raw import Json, Labels
from podgate.controller.remote.follow.copy_store import Copy
from podgate.controller.remote.follow.network.kinds import Key, Original


class Place(NamedTuple):
    cluster: str
    namespace: str
    """In the target."""
    home: str
    """The namespace at home."""

    def copy(self, key: Key) -> Copy:
        return Copy(self.cluster, key.kind, self.namespace, key.name, self.home)


@dataclass(slots=True)
class User:
    """A source pod whose delegate may run, or did a moment ago."""

    namespace: str
    name: str
    uid: str
    labels: Labels = field(default_factory=dict)
    bound: bool = False
    until: float = math.inf
    """Once the pod has left, when it stops counting."""
    selected_by: set[Key] = field(default_factory=set)
    warned_of: set[Key] = field(default_factory=set)

    @property
    def is_running(self) -> bool:
        return self.bound and self.until == math.inf


class Outcome(NamedTuple):
    """How the last check of a copy ended. The defaults are for one that a sweep has found."""

    wanted: Json | None = None
    checked_at: float = -math.inf
    version: str | None = None
    """The copy's resourceVersion, as it was stored."""
    problem: str | None = None
    """Why it is missing or out of date, with the fix."""
    exists: bool | None = None
    """Whether the target has our copy, even one that is out of date. None if that is not known."""


@dataclass
class Scope:
    place: Place
    users: dict[str, User] = field(default_factory=dict)
    copies: dict[Key, Outcome] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def reselect(self, key: Key, original: Original | None) -> None:
        """Note which pods an object selects, now that it has come, changed or gone."""
        for user in self.users.values():
            (user.selected_by.add if original and original.selects(user.labels) else user.selected_by.discard)(key)

    def drop_leavers(self, now: float) -> None:
        self.users = {uid: user for uid, user in self.users.items() if user.until > now}

    def outdate(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self.copies[key] = self.copies[key]._replace(checked_at=-math.inf, version=None)

    def problem(self, key: Key) -> str | None:
        return self.copies[key].problem if key in self.copies else None


def selecting(users: Iterable[User], kind: str) -> set[Key]:
    return {key for key in set[Key]().union(*(user.selected_by for user in users)) if key.kind == kind}
