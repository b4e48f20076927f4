"""`podgate import`: podgate's quotas for those that a cluster has now. It only reads."""

import itertools

import click

import podgate.manifests
from podgate.api.raw import Json
from podgate.cli import options, show
from podgate.controller.owned.dependents import NATIVE_QUOTA
from podgate.core import importing
from podgate.core.importing import Imported
from podgate.kube import errors, resources
from podgate.kube.client import Client
from podgate.kube.resources import Resource

_AAQ = "aaq.kubevirt.io/v1alpha1"
AAQ_QUOTAS = Resource(_AAQ, "ApplicationAwareResourceQuota", "applicationawareresourcequotas")
AAQ_CLUSTER_QUOTAS = Resource(
    _AAQ, "ApplicationAwareClusterResourceQuota", "applicationawareclusterresourcequotas", namespaced=False
)
_AAQ_COPY_LABEL = "aaq.managed.rq"


@click.command("import")
@options.connected_to_all_namespaces
async def import_quotas(client: Client) -> None:
    """Print PodQuotas for the ResourceQuotas and AAQ quotas.

    It changes nothing. Apply its output with `kubectl apply -f -`.
    """
    namespace = options.given_namespace()
    kinds = [resources.RESOURCE_QUOTAS, AAQ_QUOTAS, *([] if namespace else [AAQ_CLUSTER_QUOTAS])]
    found = [(kind, body) for kind in kinds for body in await _list(client, kind, namespace) if not _is_copy(body)]
    if not found:
        click.echo(
            f"There is no quota to import in {f'namespace {namespace}' if namespace else 'this cluster'}.", err=True
        )
    originals = {_path(body["metadata"]) for _, body in found}
    printed: set[str] = set()
    for kind, body in found:
        metadata = body["metadata"]
        if _path(metadata) in printed:  # A ResourceQuota and an AAQ quota may share a name, and both must hold.
            choices = ({**metadata, "name": f"{metadata['name']}-{number}"} for number in itertools.count(2))
            metadata = next(choice for choice in choices if _path(choice) not in originals)
        printed.add(_path(metadata))
        convert = importing.namespaced if kind.namespaced else importing.cluster_wide
        _print(f"{kind.kind} {_path(body['metadata'])}", convert(metadata, body.get("spec") or {}))


async def _list(client: Client, resource: Resource, namespace: str | None) -> list[Json]:
    try:
        return await client.items(resource, namespace)
    except errors.NotFound:  # AAQ is not installed.
        return []


def _is_copy(body: Json) -> bool:
    """Whether podgate or AAQ keeps this object on behalf of a quota of its own."""
    return bool(NATIVE_QUOTA.owner_of(body)) or _AAQ_COPY_LABEL in (body["metadata"].get("labels") or {})


def _path(metadata: Json) -> str:
    return "/".join(metadata[key] for key in ("namespace", "name") if key in metadata)


def _print(source: str, imported: Imported) -> None:
    show.line("---")
    for note in (f"From {source}.", *imported.notes):
        show.line(f"# {note}")
    if imported.manifest:
        click.echo(podgate.manifests.dump([imported.manifest]), nl=False)
