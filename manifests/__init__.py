"""The install manifests: a kustomize base that also ships in the wheel."""

import itertools
from collections.abc import Iterable, Iterator
from importlib import resources
from importlib.resources.abc import Traversable

import yaml

from podgate.api.raw import Json

IN_CLUSTER_ONLY = ("Deployment", "Service", "PodDisruptionBudget")
"""The kinds that `podgate run` does without."""
_OWN_ROLES = ("podgate", "podgate-remote")


def load(image: str | None = None, *, remote: bool = False) -> list[Json]:
    """The objects that kustomize builds from this directory, in an order in which they can be applied.

    `remote` adds those of remote/: the rights that remote clusters need.
    """
    base = resources.files(__name__)
    objects = _build(base) + (_build(base / "remote") if remote else [])
    for body in objects:
        if image and body["kind"] == "Deployment":
            for container in body["spec"]["template"]["spec"]["containers"]:
                container["image"] = image
    return objects


def _build(directory: Traversable) -> list[Json]:
    files = yaml.safe_load(directory.joinpath("kustomization.yaml").read_bytes())["resources"]
    return [body for file in files for body in yaml.safe_load_all(directory.joinpath(file).read_bytes())]


def rights(role: Json) -> Iterator[Json]:
    """Everything that a manifest lets the service account do. Roles of other names are for people."""
    if role["kind"] not in ("Role", "ClusterRole") or role["metadata"]["name"] not in _OWN_ROLES:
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
