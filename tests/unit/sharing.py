"""A `World` with guarantees: quotas that list their namespaces, pods that have run for a time, and budgets."""

from podgate.api import names
from podgate.core import entry, groups, times
from podgate.core.frozen import freeze
from tests.unit.owned import OwnedWorld

GPU = "requests.example.com/gpu"
PROTECTED = {names.PREEMPTIBLE_ANNOTATION: "false"}


def asking(requests):
    """Return the fields of a pod that uses these amounts, under a quota's keys."""
    amounts = {key.removeprefix("requests."): str(amount) for key, amount in requests.items()}
    return {"containers": [{"name": "main", "image": "x", "resources": {"requests": amounts}}]}


def quota_of(quota):
    """Return the namespace and the spec of a quota that lists its namespaces. With one, it is a PodQuota."""
    spec, (first, *others) = {key: quota[key] for key in quota.keys() - {"name", "namespaces"}}, quota["namespaces"]
    among = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": quota["namespaces"]}
    return ("", spec | {"namespaceSelector": {"matchExpressions": [among]}}) if others else (first, spec)


class SharingWorld(OwnedWorld):
    def __init__(self, *namespaces, **options):
        super().__init__(*namespaces or "abcd", **options)
        self.big_node("node")

    def namespace(self, name, **labels):
        super().namespace(name, **{"kubernetes.io/metadata.name": name}, **labels)

    def big_node(self, name, labels=None, **allocatable):
        size = {"cpu": "1M", "memory": "1M", "pods": "1M", "example.com/gpu": "1M"} | allocatable
        status = {"allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}
        self.cache.clusters.set_node(name, {"metadata": {"name": name, "labels": labels}, "status": status})

    def share(self, name, namespaces, **spec):
        """Create or change a quota. An amount that is a plain number is of CPUs."""
        for field in ("hard", "guaranteed"):
            if isinstance(spec.get(field), int):
                spec[field] = {"requests.cpu": spec[field]}
        namespace, spec = quota_of({"namespaces": list(namespaces), **spec})
        self.quota(name, namespace, **spec)

    def teams(self, hard, preemption=(), **guaranteed):
        """Make a pool over all namespaces, and a guarantee for each one that is named."""
        policy = {} if preemption is None else {"preemption": dict(preemption)}
        self.share("pool", list(self.cache.ledger.namespaces), hard=hard, **policy)
        for name, amount in guaranteed.items():
            self.share(name, [name], guaranteed=amount)

    def running(self, name, namespace, requests=1, *, age=3600, protected=False, group=None, **fields):
        """Store a pod that podgate released `age` seconds ago. `group` is a name and a size."""
        notes = entry.note(name, entry.Entry.RELEASED) | {names.RELEASED_ANNOTATION: times.show_micro(self.now - age)}
        notes |= {names.PROTECTED_ANNOTATION: "true"} if protected else {}
        labels = fields.pop("labels", {}) | entry.GUARDED
        if group:
            notes |= {names.GROUP_RUN_ANNOTATION: groups.Run(*group, freeze({"pods": 1000 * group[1]})).dumps()}
            notes |= {names.GROUP_SIZE_ANNOTATION: str(group[1]), names.GROUP_CUTOFF_ANNOTATION: times.show(self.now)}
            labels |= {names.GROUP_LABEL: group[0]}
        self.pod(name, namespace, gates=(), annotations=notes, labels=labels, **_asking(requests), **fields)

    def waiter(self, name, namespace, requests=1, *, protected=False, group=None, **fields):
        notes, labels = dict(PROTECTED) if protected else {}, fields.pop("labels", {})
        if group:
            notes[names.GROUP_SIZE_ANNOTATION], labels[names.GROUP_LABEL] = str(group[1]), group[0]
        self.pod(name, namespace, annotations=notes, labels=labels, **_asking(requests), **fields)

    def budget(self, name, namespace, allowed):
        """It covers the pods with the label budget=<name>."""
        spec = {"selector": {"matchLabels": {"budget": name}}}
        body = {"metadata": {"name": name}, "spec": spec, "status": {"disruptionsAllowed": allowed}}
        self.cache.budgets.set(namespace, name, body)

    def annotate(self, uid, annotations):
        body = self.bodies[uid]
        self.store(
            body | {"metadata": body["metadata"] | {"annotations": body["metadata"]["annotations"] | annotations}}
        )

    def plans(self):
        """Return each preemptor's victims."""
        return {uid: list(plan.victims) for uid, plan in self.scheduler.preemptions.plans.items()}

    def cover_of(self, uid):
        cover = self.scheduler.sharing().unit_of(uid).cover
        return cover and cover.key.name


def _asking(requests):
    return asking({"cpu": requests} if isinstance(requests, int) else requests)
