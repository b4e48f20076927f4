"""The room that one quota keeps for preemptors, in the order of their claim to it."""

import bisect
from collections import defaultdict

from podgate.controller.quota.kept import Contender, Stage
from podgate.core.quantity import Amounts


class PreemptorsRoom:
    """It answers as a sum over `KeptRoom.binds` would. That sum for each plan would make a burst of plans quadratic."""

    def __init__(self) -> None:
        self._places: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        """By resource, each holder's stage and number, sorted."""
        self._amounts: defaultdict[str, list[int]] = defaultdict(list)

    def count(self, holder: Contender, amounts: Amounts, times: int) -> None:
        """Add a holder's room, or with -1 take it off."""
        place = holder.stage or 0, holder.kept_number
        for resource, amount in amounts.items():
            index = bisect.bisect_left(self._places[resource], place) if amount else None
            if index is not None and times > 0:
                self._places[resource].insert(index, place)
                self._amounts[resource].insert(index, amount)
            elif index is not None:
                del self._places[resource][index], self._amounts[resource][index]

    def kept_from(self, preemptor: Contender, resource: str) -> int:
        places, amounts = self._places[resource], self._amounts[resource]
        index = bisect.bisect_left(places, place := (preemptor.stage or 0, preemptor.kept_number))
        if preemptor.stage is not Stage.VICTIMS_LEFT:
            return sum(amounts[:index])
        own = amounts[index] if places[index : index + 1] == [place] else 0
        return sum(amounts[: bisect.bisect_left(places, (Stage.NO_VICTIMS, -1))]) - own
