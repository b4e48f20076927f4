"""The choice of victims: of all sets of candidates that are enough, the one that spares the later ones."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.scheduler.preemption.trial import Limit, Trial


def choose(
    trial: Trial, waiter: Unit, others: Iterator[Unit], own: Iterator[Unit], *, again: bool = False
) -> list[Unit] | None:
    """Return the victims in the order in which they go, or None if no set is valid. They are evicted in the trial.

    `others` are the candidates of other teams, and `own` those of the waiter's. Each is read only as far as needed.
    `again` is for the check of a plan that is made.
    """
    own, own_again, own_alone, all_own = itertools.tee(own, 4)
    victims = None
    if waiter.cover and (first := next(others, None)):
        limits = trial.guarantee_limits(waiter.cover)
        if again:
            limits = _as_far_as_reached(trial, limits, list(all_own))
        victims = _reclaim(trial, limits, itertools.chain([first], others), own, own_again)
    if victims is not None:
        if not (last := [unit for unit in victims if unit.team is waiter.team]):
            return victims
        _restore(trial, victims)
        alone = _fewest(trial, own_alone, trial.is_enough)
        if alone is not None and _from_the_last(alone) >= _from_the_last(last):
            return alone
        _restore(trial, alone or [])
        for unit in victims:
            trial.evict(unit)
        return victims
    return _fewest(trial, own_alone, trial.is_enough)


def _reclaim(
    trial: Trial, limits: list[Limit], others: Iterator[Unit], own: Iterator[Unit], own_again: Iterator[Unit]
) -> list[Unit] | None:
    """A waiter that reclaims must leave its cover within its guarantee, which only its own team's pods can bring about.

    As a rule those are all of its own that must go. Finding them first saves a pass over all other teams' units.
    """
    if (needed := _fewest(trial, own, lambda: all(each.is_kept for each in limits))) is None:
        return None
    others, others_again = itertools.tee(others)
    if (reclaimed := _fewest(trial, others, trial.is_enough)) is not None:
        return reclaimed + needed
    _restore(trial, needed)
    return _fewest(trial, itertools.chain(others_again, own_again), partial(trial.is_enough, limits))


def _as_far_as_reached(trial: Trial, limits: list[Limit], own: list[Unit]) -> list[Limit]:
    """What the waiter's team has borrowed since the plan was made does not undo it, any more than if it had started."""
    for unit in own:
        trial.evict(unit)
    reached = [each._replace(amount=max(each.amount, each.account.used.get(each.resource, 0))) for each in limits]
    _restore(trial, own)
    return reached


def _fewest(trial: Trial, candidates: Iterator[Unit], is_enough: Callable[[], bool]) -> list[Unit] | None:
    """Evict candidates until that is enough, and then spare from the last each one that can be spared."""
    taken: list[Unit] = []
    while not is_enough():
        if (unit := next(candidates, None)) is None:
            _restore(trial, taken)
            return None
        trial.evict(unit)
        taken.append(unit)
    victims = taken[-1:]
    for unit in reversed(taken[:-1]):
        trial.evict(unit, -1)
        if not is_enough():
            trial.evict(unit)
            victims.append(unit)
    return victims[::-1]


def _restore(trial: Trial, units: Iterable[Unit]) -> None:
    for unit in units:
        trial.evict(unit, -1)


def _from_the_last(own: list[Unit]) -> list[object]:
    """A key by which the set of a team's units that spares the more valued ones is the greater."""
    return [*(unit.rank for unit in reversed(own)), (True, float("inf"))]
