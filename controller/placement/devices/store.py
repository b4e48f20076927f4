"""The devices of the cluster's ResourceSlices, and which nodes have those that a request asks for."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from podgate.api.raw import Json
from podgate.controller.placement.devices import records
from podgate.controller.placement.devices.records import Device, Slice
from podgate.controller.placement.needs import stock_of
from podgate.controller.placement.nodes.places import Chance, Places
from podgate.controller.placement.nodes.rules import Way
from podgate.core import sets
from podgate.core.device_store import DeviceStore
from podgate.core.devices import Alternative, DeviceID, ResourceClaim

TOPIC = "ResourceSlices"
"""Sent by `Fleet.neighbours` when some request may now allow other nodes."""
_MOST_CACHED = 128

Select = Callable[[Sequence[str], Sequence[Device]], Sequence[Device]]
"""Returns the devices that pass some CEL selectors, and those of which that cannot be told."""


class Slices:
    def __init__(self, on_change: Callable[[], None], on_freed: Callable[[], None]) -> None:
        self.store = DeviceStore()
        """The claims and the classes. The cache puts its own here."""
        self.select: Select = lambda _, devices: devices
        self.problem: str | None = None
        """Why some slices may be missing for now. Pods that need devices wait meanwhile."""
        self.refusal: str | None = None
        """Why podgate cannot read them at all. It then places pods without regard to their devices."""
        self._on_change = on_change
        self._on_freed = on_freed
        self._slices: dict[str, Slice] = {}
        self._in_use = Counter[DeviceID]()
        self._of_class: dict[str, Sequence[Device]] = {}
        self._ways: dict[tuple[str, tuple[str, ...]], tuple[Way, Sequence[Device]]] = {}
        self._freed: Mapping[DeviceID, int] | None = None

    def set_slice(self, name: str, body: Json | None) -> None:
        previous = self._slices.pop(name, None)
        if body:
            self._slices[name] = records.read_slice(body)
        if previous != self._slices.get(name):
            self.forget_matches()

    def forget_matches(self) -> None:
        """A slice or a class has changed."""
        self._of_class.clear()
        self._ways.clear()
        self._on_change()

    def replace_claim(self, previous: ResourceClaim | None, claim: ResourceClaim | None) -> None:
        before, after = (each.allocation.devices if each and each.allocation else () for each in (previous, claim))
        if before != after:
            self._in_use.update(after)
            for device in before:
                sets.tally(self._in_use, device, -1)
            if before:
                self._on_freed()

    def without(self, freed: Mapping[DeviceID, int]) -> "Slices":
        """Return a view in which devices are free while they have a count in `freed`. Do not keep or change it."""
        view = copy.copy(self)
        view._freed = freed
        return view

    def knows(self, wanted: Alternative) -> bool:
        """Whether `way` would answer without running a selector."""
        return (wanted.device_class, wanted.selectors) in self._ways

    def way(self, wanted: Alternative) -> Way:
        """Return the devices that would do for a request, whatever their number."""
        key = wanted.device_class, wanted.selectors
        if key not in self._ways:
            if len(self._ways) >= _MOST_CACHED:
                del self._ways[next(iter(self._ways))]
            found = self.select(wanted.selectors, self._devices_of(wanted.device_class))
            # How much of a shareable device is left is not worked out, so such devices always have room.
            stock = None if any(each.is_shareable for each in found) else stock_of(wanted.device_class)
            in_use = self._in_use
            way = Way(
                Places(each.nodes for each in found),
                stock=stock,
                is_free=lambda number: not stock or found[number].id not in in_use,
                comes_with_nodes=Chance.MAYBE,
            )
            self._ways[key] = way, found
        (way, devices), freed = self._ways[key], self._freed
        if freed is None or not (is_free := way.is_free):
            return way
        return way._replace(is_free=lambda number: is_free(number) or bool(freed.get(devices[number].id)))

    def _devices_of(self, name: str) -> Sequence[Device]:
        """Of the slices of one pool, only those of its newest generation count."""
        if (found := self.store.classes.get(name)) is None:
            return ()
        if name not in self._of_class:
            newest: dict[tuple[str, str], int] = {}
            for each in self._slices.values():
                newest[each.pool] = max(each.generation, newest.get(each.pool, each.generation))
            current = (each for each in self._slices.values() if each.generation == newest[each.pool])
            self._of_class[name] = self.select(found.selectors, [device for each in current for device in each.devices])
        return self._of_class[name]
