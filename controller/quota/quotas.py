"""What a quota caps and which pods it covers."""

from dataclasses import dataclass
from typing import NamedTuple

from podgate.api.raw import Json
from podgate.core import quantity, scopes, selectors, usage
from podgate.core.frozen import EMPTY, Frozen
from podgate.core.quantity import Amounts


class QuotaKey(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Json) -> "QuotaKey":
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"])

    def __str__(self) -> str:
        return f"PodQuota {self.name}"


class Charge(NamedTuple):
    """What one pod uses, with all that decides which quotas it counts against."""

    namespace: str
    cost: Frozen[int]
    scopes: Frozen[str] = EMPTY


@dataclass(frozen=True)
class Quota:
    key: QuotaKey
    hard: Amounts
    """Under canonical names."""
    scope_selector: Json

    def covers(self, charge: Charge) -> bool:
        """Whether a pod in one of this quota's namespaces counts against it."""
        return selectors.matches(self.scope_selector, charge.scopes)


def read(body: Json) -> Quota:
    spec = body.get("spec") or {}
    hard: dict[str, int] = {}
    for key, amount in quantity.parse_all(spec.get("hard")).items():
        name = usage.canonical(key)
        hard[name] = min(amount, hard.get(name, amount))
    return Quota(QuotaKey.of(body), hard, scopes.selector(spec))
