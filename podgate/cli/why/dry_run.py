"""The pod that a manifest would make, as the API server would store it. Nothing is created."""

from typing import IO

import click
import yaml
from pydantic_core import PydanticSerializationError, to_json

from podgate.api import names
from podgate.api.raw import Json
from podgate.kube import errors, resources
from podgate.kube.client import Client

_TEMPLATE_PATHS = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"), ("template",))
_LAST_TO_ARRIVE = str(2**63)
MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
_OF_WORKLOAD = "ofWorkload"


async def create(client: Client, file: IO[bytes], given_namespace: str | None) -> Json:
    """Return the file's pod after a dry run, so with its defaults, its class and its gates."""
    source = getattr(file, "name", "<stdin>")
    pod = _only_pod(file, source)
    of_workload = pod.pop(_OF_WORKLOAD)
    metadata = pod["metadata"]
    namespace = metadata["namespace"] = metadata.get("namespace") or client.credentials.namespace
    if given_namespace not in (None, namespace):
        raise click.ClickException(f"{source} is for namespace {namespace!r}, not {given_namespace!r}; leave out -n")

    async def dry_run() -> Json:
        path = resources.PODS.path(str(namespace))
        return await client.request("POST", path, pod, params={"dryRun": "All", "fieldValidation": "Strict"})

    try:
        stored = await dry_run()
    except errors.Conflict:  # The name is taken, so ask about one more pod like that.
        metadata["generateName"] = f"{metadata.pop('name', 'pod')}-"
        stored = await dry_run()
    stored["metadata"]["resourceVersion"] = _LAST_TO_ARRIVE
    return stored | {_OF_WORKLOAD: of_workload}


def is_of_workload(pod: Json) -> bool:
    """Whether a pod from `create` would have a controller, though it names none."""
    return bool(pod.get(_OF_WORKLOAD))


def _only_pod(file: IO[bytes], source: str) -> Json:
    content = file.read(MAX_FILE_BYTES + 1)
    try:
        _check_size(content, source)
        documents = list(yaml.safe_load_all(content))
        to_json(documents)  # YAML can hold what JSON cannot, such as a map that contains itself.
    except (yaml.YAMLError, PydanticSerializationError, ValueError, RecursionError) as error:
        raise click.ClickException(f"{source} is not YAML or JSON: {' '.join(str(error).split())}") from error
    found = [(body, pod) for body in documents if isinstance(body, dict) and (pod := _pod_of(body))]
    if not found:
        raise click.ClickException(f"{source} has no pod; give a Pod, or a workload with a pod template")
    if len(found) > 1:
        raise click.ClickException(f"{source} has {len(found)} pods or workloads; give one at a time")
    body, pod = found[0]
    if body.get("kind") == "DaemonSet":
        raise click.ClickException(f"{source} is a DaemonSet, whose pods keep their nodes and are never gated")
    return pod | {_OF_WORKLOAD: body.get("kind") not in ("Pod", "PodTemplate")}


def _check_size(content: bytes, source: str) -> None:
    """Measure the file as if its aliases were written out, without doing so."""
    size = 0
    anchored: dict[str | None, int] = {}
    enclosing: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.SafeLoader) if len(content) <= MAX_FILE_BYTES else ():
        if isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            enclosing.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = enclosing.pop()
            anchored[anchor] = size - start
        if len(enclosing) > MAX_DEPTH:
            raise click.ClickException(f"{source} is nested more than {MAX_DEPTH} deep; check its brackets")
    if max(size, len(content)) > MAX_FILE_BYTES:
        raise click.ClickException(f"{source}, with its aliases written out, is over 16 MiB; give only the workload")


def _pod_of(body: Json) -> Json | None:
    own = _map_at(body, "metadata")
    if body.get("kind") == "Pod":
        own.pop("resourceVersion", None)  # A pod saved from a cluster has one, and a new one must not.
        return {**body, "metadata": own}
    for path in _TEMPLATE_PATHS:
        if "containers" in (spec := _map_at(body, *path, "spec")):
            place = {"namespace": own.get("namespace"), "generateName": f"{own.get('name', 'pod')}-", "name": None}
            metadata = _map_at(body, *path, "metadata") | place
            # The question is about one pod, which has no owner to be grouped by.
            _map_at(metadata, "annotations").pop(names.GROUP_BY_ANNOTATION, None)
            return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _with_claims(spec, body)}
    return None


def _with_claims(spec: Json, workload: Json) -> Json:
    """Add the volumes that a StatefulSet's controller would, as ephemeral ones: their claims are yet to be made."""
    templates, volumes = _map_at(workload, "spec").get("volumeClaimTemplates"), spec.get("volumes") or []
    if not (isinstance(templates, list) and isinstance(volumes, list)):
        return spec
    claims = [_map_at(template, "metadata").get("name") for template in templates]
    others = [volume for volume in volumes if _map_at(volume).get("name") not in claims]
    return {**spec, "volumes": [*map(_volume_from, templates), *others]}


def _volume_from(template: object) -> Json:
    name, spec = _map_at(template, "metadata").get("name"), _map_at(template, "spec")
    return {"name": name, **({"ephemeral": {"volumeClaimTemplate": {"spec": spec}}} if spec else {"emptyDir": {}})}


def _map_at(value: object, *path: str) -> Json:
    """Like `dig`, for a file that may hold anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
