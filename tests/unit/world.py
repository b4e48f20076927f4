"""A controller State fed by hand, for tests of decisions that need no API server."""

import itertools

from podgate.api import names
from podgate.controller import decide
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.core import times
from tests import builders

START = 1_800_000_000


class World:
    def __init__(self, *namespaces, **settings):
        self.now = START
        self.state = State(lambda: self.now)
        self.state.set_settings({"spec": settings})
        self.bodies = {}
        self._versions = itertools.count(1)
        for name in namespaces or ("a",):
            self.namespace(name)

    def namespace(self, name, **labels):
        self.state.set_namespace(name, {"metadata": {"labels": {names.ENABLED_LABEL: "true", **labels}}})

    def quota(self, name="quota", namespace="a", **spec):
        """The namespace "" makes it a shared one."""
        self.state.set_quota(
            QuotaKey(namespace, name), {"metadata": {"namespace": namespace, "name": name}, "spec": spec}
        )

    def node(self, name, *, labels=None, cpu="4", **spec):
        status = {"allocatable": {"cpu": cpu, "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}
        self.state.clusters.set_node(
            name, {"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}
        )

    def cluster(self, name, **fields):
        self.state.clusters.set_target(name, builders.target_cluster(name, **fields))

    def pod(self, name, namespace="a", *, gates=(names.QUOTA_GATE,), **fields):
        """Create a pod, whose UID is its name."""
        body = builders.pod(name, namespace=namespace, schedulingGates=[{"name": gate} for gate in gates], **fields)
        body["metadata"] |= {"uid": name, "creationTimestamp": times.show(self.now)}
        self.store(body)

    def store(self, body):
        body["metadata"]["resourceVersion"] = str(next(self._versions))
        self.bodies[body["metadata"]["uid"]] = body
        self.state.set_pod(body["metadata"]["uid"], body)

    def delete(self, *uids):
        for uid in uids:
            self.state.set_pod(uid, None)

    def decide(self):
        """Return the pods that get a reservation now, in order."""
        self.state.run_timers()
        reservations = decide.decide(self.state)
        while not self.state.settled:
            reservations += decide.decide(self.state)
        return [reservation.pod.uid for reservation in reservations]

    def message(self, uid):
        return self.state.queue.lane_of(uid).verdict.message
