"""The answers that a waiting pod can get. Waiting is an answer, not an error."""

from dataclasses import dataclass

from podgate.api.names import Reason
from podgate.controller.quota.admit import Shortfall
from podgate.core import words


@dataclass(frozen=True)
class Admit:
    cluster: str | None = None


@dataclass(frozen=True)
class Wait:
    reason: Reason
    details: str = ""
    shortfalls: tuple[Shortfall, ...] = ()

    @property
    def message(self) -> str:
        parts = [*(shortfall.show() for shortfall in self.shortfalls), *filter(None, [self.details])]
        return f"{self.reason}: {words.some(parts, 10, '; ')}"

    @property
    def gist(self) -> object:
        """The message less the figures that change with every release. A pod is told again only if this changes."""
        return self.reason, self.details, tuple(shortfall.gist for shortfall in self.shortfalls)
