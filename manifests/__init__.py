"""The install manifests: a kustomize base that also ships in the wheel."""

import itertools
from collections.abc import Iterable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable

import yaml

from podgate.api import names
from podgate.api.raw import Json

IN_CLUSTER_ONLY = ("Deployment", "Service", "PodDisruptionBudget", "ResourceQuota")
"""The kinds that `podgate run` does without."""
PORT = 8443
_ROLES = {
    names.SERVICE_ACCOUNT: ("podgate", "podgate-remote"),
    names.WEBHOOK_SERVICE_ACCOUNT: ("podgate-webhook",),
}
ACCOUNTS = tuple(_ROLES)
"""The controller's service account, and the webhook's."""
_LOGS_PORTS = (10250, 443)
"""The ports that firewalls leave open to an API server, in order of preference."""
_FIRST_UNPRIVILEGED_PORT = 1024


def load(
    image: str | None = None, *, remote: bool = False, port: int = PORT, logs_port: int | None = None
) -> list[Json]:
    """The objects that kustomize builds from this directory, in an order in which they can be applied.

    `remote` adds those of remote/: the rights that remote clusters need. `port` is that of both webhooks.
    """
    base = resources.files(__name__)
    objects = _build(base) + (_build(base / "remote") if remote else [])
    logs_port = logs_port or next(each for each in _LOGS_PORTS if each not in (port, port + 1))
    for pod in (body["spec"]["template"]["spec"] for body in objects if body["kind"] == "Deployment"):
        (container,) = pod["containers"]
        container["image"] = image or container["image"]
        _set_ports(pod, port, logs_port)
    return objects


def _set_ports(pod: Json, port: int, logs_port: int) -> None:
    """Change the flags and the declared ports. Services and probes refer to those by name."""
    (container,) = pod["containers"]
    arguments = container["args"]
    for flag, number in (("--port", port), ("--logs-port", logs_port)):
        if flag in arguments:
            arguments[arguments.index(flag) + 1] = str(number)
    for declared in container["ports"]:
        declared["containerPort"] = {"https": port, "http": port + 1, "logs": logs_port}[declared["name"]]
    if (lowest := min(declared["containerPort"] for declared in container["ports"])) < _FIRST_UNPRIVILEGED_PORT:
        # This lets a user other than root listen there, and the restricted profile allows it.
        pod["securityContext"]["sysctls"] = [{"name": "net.ipv4.ip_unprivileged_port_start", "value": str(lowest)}]


def _build(directory: Traversable) -> list[Json]:
    files = yaml.safe_load(directory.joinpath("kustomization.yaml").read_bytes())["resources"]
    return [body for file in files for body in yaml.safe_load_all(directory.joinpath(file).read_bytes())]


def rights(role: Json, account: str = names.SERVICE_ACCOUNT) -> Iterator[Json]:
    """Everything that a manifest lets one of `ACCOUNTS` do. Roles of other names are for people."""
    if role["kind"] not in ("Role", "ClusterRole") or role["metadata"]["name"] not in _ROLES[account]:
        return
    for rule in role["rules"]:
        grants = itertools.product(rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [""]))
        for group, path, verb, name in grants:
            resource, _, subresource = path.partition("/")
            yield {
                "namespace": role["metadata"].get("namespace", ""),
                "group": group,
                "resource": resource,
                "subresource": subresource,
                "name": name,
                "verb": verb,
            }


def dump(objects: Iterable[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=110)


class _Dumper(yaml.SafeDumper):
    """Writes a value out each time that it is used, since anchors are hard to read."""

    def ignore_aliases(self, data: object) -> bool:
        return True
