"""What one `podgate join` is to write, worked out and checked before anything is."""

from collections.abc import Iterator
from dataclasses import dataclass

import click

from podgate.api.raw import Json
from podgate.cli.join import at_home, flags, keep, losses, objects, route
from podgate.cli.join.in_target import Target
from podgate.cli.join.rights import Account, Grants
from podgate.cli.join.route import Address, Route
from podgate.kube.client import Client


@dataclass(frozen=True)
class Request:
    """The flags that say how the cluster is to be joined."""

    name: str
    labels: dict[str, str]
    namespace_selector: Json | None
    fields: Json
    """Further fields of the TargetCluster's spec."""
    grants: Grants
    namespaces: tuple[str, ...]
    address: Address
    keep: bool


@dataclass(frozen=True)
class Plan:
    cluster: Json
    existing: Json | None
    grants: Grants
    namespaces: tuple[str, ...]
    """The only ones in which podgate may write, if there are any."""
    missing_namespaces: list[str]
    server: str
    route: Route
    former_kubeconfig: str | None
    losses: list[str]
    notes: list[str]


async def make(home: Client, target: Target, request: Request, origin: str, target_ids: tuple[str, ...]) -> Plan:
    grants, namespaces, address = request.grants, request.namespaces, request.address
    cluster = objects.target_cluster(request.name, target_ids[0], request.labels, request.namespace_selector)
    cluster["spec"] |= request.fields
    existing = await at_home.check(home, cluster, target_ids)
    account, former = await target.account(origin), await at_home.stored_kubeconfig(home, request.name)
    former_address = route.stored_in(former)
    if request.keep:
        if not (existing and account):
            raise click.ClickException(f"--keep: no earlier join of {request.name} is left to keep; give all its flags")
        cluster, address = keep.cluster(cluster, existing), address.over(former_address)
        grants, namespaces = keep.grants(grants, account), keep.namespaces(namespaces, account)
    if namespaces:  # podgate could not write in a namespace that it made, so `join` makes the missing ones.
        grants = grants._replace(create_namespaces=False)
        cluster["spec"].pop("createNamespaces", None)

    server = flags.server(address.server or target.server)
    way = target.route_to(server, address.server_name, address.proxy_url)
    result = await at_home.preview(home, cluster)
    _check(request, result["spec"], namespaces)
    if not (request.grants.create_namespaces or grants.create_namespaces):
        await target.require_namespaces(request.namespaces)
        await target.require_namespaces(list(request.fields.get("namespaces", {}).values()), "--map-namespace")
    missing = await target.missing_namespaces(request.namespaces)

    after, lost = Account.of(grants, namespaces), list[str]()
    notes = [*way.notes, *_ungranted(result["spec"], grants), *await _missing_accounts(target, request, result["spec"])]
    if existing:
        lost += losses.in_cluster(existing, result, await at_home.namespace_labels(home))
        lost += losses.in_account(account, after) if account else ()
        lost += losses.in_address(former_address, Address(server, way.server_name, way.proxy_url), request.address)
    if account and (command := losses.left_behind(account, after, origin)):
        notes.append(f"podgate may no longer delete what has followed pods. In the target, run: {command}")
    return Plan(cluster, existing, grants, namespaces, missing, server, way, former, lost, notes)


def _check(request: Request, spec: Json, namespaces: tuple[str, ...]) -> None:
    if "Services" not in spec.get("follow", ()):
        if "allowedServiceTypes" in request.fields:
            raise click.ClickException("--allow-service-type is about Services that follow; add --follow Services")
        if "Ingresses" in request.grants.follow:
            raise click.ClickException("an Ingress follows only with the Services that it uses; add --follow Services")
    for here, there in request.fields.get("namespaces", {}).items():
        if namespaces and there not in namespaces:
            raise click.ClickException(
                f"--map-namespace {here}={there}: podgate may not write there; add --target-namespace {there}"
            )


async def _missing_accounts(target: Target, request: Request, spec: Json) -> list[str]:
    notes = []
    for here, there in request.fields.get("serviceAccounts", {}).items():
        namespace = here.partition("/")[0]
        namespace = spec.get("namespaces", {}).get(namespace, namespace)
        if there != "default" and not await target.has_service_account(namespace, there):
            notes.append(f"Warning: the target has no service account {namespace}/{there}; pods of {here} need it.")
    return notes


def _ungranted(spec: Json, grants: Grants) -> Iterator[str]:
    """Warn of the fields that someone else has set, which `join` leaves alone."""
    for kind in spec.get("follow", ()):
        if kind not in grants.follow:
            yield f"Warning: spec.follow has {kind}, but podgate has no right to them; add --follow {kind}."
    if spec.get("createNamespaces") and not grants.create_namespaces:
        yield "Warning: spec.createNamespaces is set, but podgate has no right to make one; see `podgate doctor`."
