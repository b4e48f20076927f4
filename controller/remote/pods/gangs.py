"""The members of a group that are handed over together. No delegate is ungated until all are ready to be.

Nothing is stored for that: after a restart each member reports again how far it is. That a gang is withdrawn is stored,
on the first member to be queued again, and the cache's record of the group shows it to the others.
"""

import time
from dataclasses import dataclass, field

from podgate.controller.cache.groups import Group, GroupKey, Groups, Release
from podgate.controller.remote.pods.source_pods import Source
from podgate.core import markers
from podgate.core.signal import Signal


@dataclass
class _Gang:
    members: set[str] = field(default_factory=set)
    """Those that have taken a step."""
    ready: set[str] = field(default_factory=set)
    """Those whose delegate lacks only the removal of its gate, or is past that."""
    ungated: set[str] = field(default_factory=set)
    progressed_at: float = 0
    has_started: bool = False
    is_withdrawn: bool = False


class Gangs:
    def __init__(self, groups: Groups) -> None:
        self.due = Signal[str]()
        """The UID of a member whose next step has changed through another's."""
        self._groups = groups
        self._gangs: dict[GroupKey, dict[Release, _Gang]] = {}
        self._gang_of: dict[str, tuple[GroupKey, Release]] = {}

    def is_gathering(self, source: Source) -> bool:
        """Whether it is in a gang of which no delegate can have been scheduled yet. A later member goes alone."""
        gang, release = self._join(source), source.release
        return bool(gang and release and not (gang.has_started or self._group(source).bound[release]))

    def is_ready(self, source: Source) -> bool:
        return bool((gang := self._join(source)) and source.uid in gang.ready)

    def wait_of(self, source: Source) -> str | None:
        """Say what a member that is ready waits for, if anything."""
        release = source.release
        if not (release and self.is_ready(source) and self.is_gathering(source)):
            return None
        return f"not all {release.run.size} pods of group {markers.shown(release.run.name)} have a delegate"

    def progressed_at(self, source: Source) -> float:
        """Return when a member last got ready or was ungated. The time that a large gang takes for that is ours."""
        gang = self._join(source)
        return gang.progressed_at if gang and self.falls_with(source) else 0

    def withdrawal(self, source: Source) -> str | None:
        """Say why its gang is being withdrawn, if it is."""
        release = source.release
        return self._group(source).withdrawal(release) if release and self._join(source) else None

    def falls_with(self, source: Source) -> bool:
        """Whether its gang must be withdrawn if this member is. One that came late takes no running group down."""
        release = source.release
        if release is None or self.withdrawal(source):
            return release is not None
        group, is_founder = self._group(source), source.attempts.with_gang or self.is_gathering(source)
        return is_founder and group.bound[release] < release.run.size and not group.has_success(release)

    def note_ready(self, source: Source) -> None:
        if (gang := self._join(source)) and (release := source.release) and source.uid not in gang.ready:
            gang.ready.add(source.uid)
            gang.progressed_at = time.time()
            if len(gang.ready) >= release.run.size:
                self._start(gang)

    def note_ungated(self, source: Source) -> None:
        if (gang := self._join(source)) and source.uid not in gang.ungated:
            gang.ungated.add(source.uid)
            gang.progressed_at = time.time()
            self._start(gang)

    def review(self, key: GroupKey) -> None:
        """Call it when the cache's record of a group has changed."""
        for release, gang in self._gangs.get(key, {}).items():
            group = self._groups.get(key) or Group()
            was_withdrawn, gang.is_withdrawn = gang.is_withdrawn, group.withdrawal(release) is not None
            if gang.is_withdrawn and not was_withdrawn:
                self._wake(gang)

    def forget(self, uid: str) -> None:
        if uid not in self._gang_of:
            return
        key, release = self._gang_of.pop(uid)
        gang = self._gangs[key][release]
        for uids in (gang.members, gang.ready, gang.ungated):
            uids.discard(uid)
        if not gang.members:
            del self._gangs[key][release]
        if not self._gangs[key]:
            del self._gangs[key]

    def _join(self, source: Source) -> _Gang | None:
        if (release := source.release) is None:
            return None
        key = source.namespace, release.run.name
        if self._gang_of.get(source.uid) != (key, release):
            self.forget(source.uid)
            self._gang_of[source.uid] = key, release
            self._gangs.setdefault(key, {}).setdefault(release, _Gang()).members.add(source.uid)
        return self._gangs[key][release]

    def _group(self, source: Source) -> Group:
        release = source.release
        return (release and self._groups.get((source.namespace, release.run.name))) or Group()

    def _start(self, gang: _Gang) -> None:
        if not gang.has_started:
            gang.has_started = True
            self._wake(gang)

    def _wake(self, gang: _Gang) -> None:
        for uid in list(gang.members):
            self.due.send(uid)
