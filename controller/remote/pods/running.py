"""The steps of a source whose delegate has a node: bind it, copy the status home and the edits out, and end with it."""

import time

from podgate.api.raw import Json
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.delegate import Refused
from podgate.controller.remote.pods import delegate_writes, status_sync
from podgate.controller.remote.pods.gangs import Gangs
from podgate.controller.remote.pods.home import BindingRefused, Home
from podgate.controller.remote.pods.source_pods import Source
from podgate.core import fields, times

_RETRY_SECONDS = 1
_REFUSED_SECONDS = 10
"""How long a delegate runs on while a policy here refuses its source. The policy may be in the middle of an edit."""


class RunningPods:
    def __init__(self, home: Home, gangs: Gangs) -> None:
        self._home = home
        self._gangs = gangs
        self._refused_since: dict[str, float] = {}
        """By the UID of a source, when its binding was first refused."""
        self._refused_edits: dict[str, str] = {}
        """By the UID of a source, what the target has said to its edits."""

    def forget(self, uid: str) -> None:
        self._refused_since.pop(uid, None)
        self._refused_edits.pop(uid, None)

    async def bind(self, source: Source, remote: RemoteCluster, pod: Json) -> float | None:
        """If that stays refused the source must end: it cannot show that it runs, nor wait again since it may have."""
        try:
            await self._home.bind(source, pod)
        except BindingRefused as refusal:
            source, since = self._home.latest(source), self._refused_since.setdefault(source.uid, time.time())
            timeout = remote.spec.scheduling_timeout_seconds
            if time.time() < since + (timeout if refusal.may_pass else min(timeout, _REFUSED_SECONDS)):
                if source.gated:
                    await self._home.tell(source, f"it has a node in {source.cluster}, but {refusal}")
                return _RETRY_SECONDS
            if fields.has_finished(pod):
                await self.show_status(source, remote, pod)
            else:
                await self._home.fail(source, "BindingRefused", f"it was withdrawn from {source.cluster}: {refusal}")
        return None

    async def keep_in_step(self, source: Source, remote: RemoteCluster, pod: Json) -> None:
        """The source is bound, and is not being deleted."""
        grace_seconds = pod["metadata"].get("deletionGracePeriodSeconds")
        if source.finished or fields.has_finished(pod):
            await self.show_status(source, remote, pod)
        elif grace_seconds:  # On a dead node it never ends. Without a grace period it is gone at once.
            disruption = fields.condition(pod, "DisruptionTarget")
            message = f"its delegate is being deleted in cluster {source.cluster}"
            message += f": {disruption['message']}" if disruption.get("message") else ""
            await self._home.terminate(source, "DelegateTerminating", message, grace_seconds)
        elif withdrawal := self._gangs.withdrawal(source):
            await self._home.take_back(source, "GroupWithdrawn", f"{source.cluster}: {withdrawal}")
        else:
            await self.show_status(source, remote, pod)
            await self._forward_edits(source, remote, pod)

    async def show_status(self, source: Source, remote: RemoteCluster, pod: Json) -> None:
        routable, minor = remote.spec.routable_pod_ips, self._home.kubernetes_minor
        status = status_sync.status(source.body, pod, routable=routable, now=times.now(), kubernetes_minor=minor)
        await self._home.show(source, status)

    async def _forward_edits(self, source: Source, remote: RemoteCluster, pod: Json) -> None:
        try:
            await delegate_writes.forward_edits(remote, source, pod)
        except Refused as refusal:
            if self._refused_edits.get(source.uid) != str(refusal):
                self._refused_edits[source.uid] = str(refusal)
                message = f"an edit has not reached cluster {source.cluster}; undo it, or replace the pod: {refusal}"
                await self._home.warn(source, "EditRefused", message)
        else:
            self._refused_edits.pop(source.uid, None)
