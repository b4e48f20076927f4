"""The install manifests: a kustomize base that also ships in the wheel."""

from collections.abc import Iterable
from importlib import resources
from importlib.resources.abc import Traversable

import yaml

from podgate.api.raw import Json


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


def dump(objects: Iterable[Json]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=110)


class _Dumper(yaml.SafeDumper):
    """Writes a value out each time that it is used, since anchors are hard to read."""

    def ignore_aliases(self, data: object) -> bool:
        return True
