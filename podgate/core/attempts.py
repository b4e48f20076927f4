"""The `attempts` annotation: a pod's tries at remote clusters. It is written when a try begins, and when it fails."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import from_json

from podgate.api.raw import Json
from podgate.core import memo

_FIRST_REST_SECONDS = 5
_LONGEST_REST_SECONDS = 300
_MOST_REFUSALS = 32
_OF_GROUP = "it did not take the pod's group"


class Refusal(NamedTuple):
    cluster: str
    times: int
    words: str
    retry_at: float
    spec: str | None = None
    """The version of the TargetCluster's spec that was tried. The refusal does not hold for another."""


class Attempts(NamedTuple):
    made: int = 0
    """The number of the latest attempt, which may be under way."""
    refusals: tuple[Refusal, ...] = ()
    delegate_uid: str | None = None
    """The delegate that may run. The PodBinding has it too, but someone may delete that."""
    spec: str | None = None
    """The version of the TargetCluster's spec under which the latest attempt began."""
    with_gang: bool = False
    """Whether that delegate starts with its group's. If not, the pod has none or came after it had started."""

    def begun(self, spec: str | None = None) -> "Attempts":
        return Attempts(self.made + 1, self.refusals, spec=spec)

    def refused(self, cluster: str, words: str, now: float) -> "Attempts":
        """Record a cluster's refusal. The backoff before it is tried again doubles each time."""
        times = 1 + sum(each.times for each in self.refusals if each.cluster == cluster)
        rest = min(_FIRST_REST_SECONDS * 2 ** min(times - 1, 10), _LONGEST_REST_SECONDS)
        others = [each for each in self.refusals if each.cluster != cluster]
        latest = Refusal(cluster, times, words, int(now + rest), self.spec)
        return Attempts(self.made, (*others, latest)[-_MOST_REFUSALS:])

    def sharing(self, refusals: Iterable[Refusal]) -> "Attempts":
        """Take over the refusals of the pod's group."""
        return self._replace(refusals=_latest((*self.refusals, *refusals)))

    def dumps(self) -> str:
        refusals = refusals_to_json(self.refusals)
        latest = _given(delegateUID=self.delegate_uid, spec=self.spec, withGang=self.with_gang)
        return json.dumps({"made": self.made, "refusals": refusals, **latest}, separators=(",", ":"))


@memo.cache(256)
def read(text: str | None) -> Attempts:
    """Parse the annotation. A malformed one counts as no attempts."""
    try:
        record = from_json((text or "").encode())
        latest = _text(record, "delegateUID"), _text(record, "spec"), record.get("withGang") is True
        return Attempts(_number(record["made"], 0), read_refusals(record["refusals"]), *latest)
    except (ValueError, TypeError, LookupError, AttributeError):
        return Attempts()


def of_group(members: Iterable[Attempts]) -> tuple[Refusal, ...]:
    """Return the refusals that any member has met, in few words, since every member stores them."""
    return tuple(each._replace(words=_OF_GROUP) for each in _latest(one for its in members for one in its.refusals))


def refusals_to_json(refusals: Iterable[Refusal]) -> Json:
    return {
        cluster: {"times": times, "words": words, "retryAt": retry_at, **_given(spec=spec)}
        for cluster, times, words, retry_at, spec in refusals
    }


def read_refusals(records: Json) -> tuple[Refusal, ...]:
    return tuple(_refusal(cluster, each) for cluster, each in records.items())


def _latest(refusals: Iterable[Refusal]) -> tuple[Refusal, ...]:
    """Keep one for each cluster: the first of those that count the most tries."""
    latest: dict[str, Refusal] = {}
    for each in refusals:
        if each.cluster not in latest or each.times > latest[each.cluster].times:
            latest[each.cluster] = each
    return tuple(latest.values())[-_MOST_REFUSALS:]


def _refusal(cluster: str, record: Json) -> Refusal:
    times, retry_at = _number(record["times"], 1), _number(record["retryAt"], 0)
    return Refusal(cluster, times, str(record["words"]), retry_at, _text(record, "spec"))


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _text(record: Json, field: str) -> str | None:
    return str(record.get(field) or "") or None


def _number(value: object, least: int) -> int:
    if type(value) is not int or not least <= value < 2**32:
        raise ValueError("not a number that podgate would write")
    return value
