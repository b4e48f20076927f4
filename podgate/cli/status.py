"""`podgate status`: the install, the quotas and the clusters on one screen."""

import click

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.cli import options, show
from podgate.kube import resources
from podgate.kube.client import Client


@click.command()
@options.output
@options.connected
async def status(client: Client, output: str) -> None:
    """Show podgate's health, each quota's use and each cluster."""
    report = await _gather(client, options.given_namespace())
    if output == "json":
        show.as_json(report)
    else:
        _print(report)


async def _gather(client: Client, namespace: str | None) -> Json:
    podgates = await client.items(resources.PODGATES)
    return {
        "podgate": (podgates[0].get("status") or {}) if podgates else {},
        "quotas": [_summary(body) for body in await client.items(resources.POD_QUOTAS, namespace)],
        "clusters": [_summary(body) for body in await client.items(resources.TARGET_CLUSTERS)],
    }


def _summary(body: Json) -> Json:
    metadata = body["metadata"]
    return {**{key: metadata[key] for key in ("namespace", "name") if key in metadata}, **(body.get("status") or {})}


def _print(report: Json) -> None:
    install = report["podgate"]
    if not install:
        show.line(f"podgate has not reported yet; see `kubectl -n {names.NAMESPACE} get pods`")
    else:
        available = _condition(install, "Available")
        health = "Available" if available.get("status") == "True" else f"not Available: {available.get('message')}"
        show.line(f"podgate {install.get('version')} is {health}")
        show.line(f"Leader: {install.get('leader')}")
        show.line(f"Waiting pods: {install.get('waitingPods', 0)}")
    if report["quotas"]:
        show.line()
        rows = [row for quota in report["quotas"] for row in _quota_rows(quota)]
        show.table(("QUOTA", "RESOURCE", "USED", "HARD", "WAITING"), rows)
    if report["clusters"]:
        show.line()
        show.table(("CLUSTER", "READY", "NODES", "PODS"), map(_cluster_row, report["clusters"]))


def _quota_rows(quota: Json) -> list[tuple[object, ...]]:
    name = f"{quota['namespace']}/{quota['name']}"
    amounts = [(key, dig(quota, "used", key), hard) for key, hard in sorted(quota.get("hard", {}).items())]
    first, *rest = amounts or [("", "", "")]
    return [(name, *first, quota.get("waitingPods", "")), *(("", *row, "") for row in rest)]


def _cluster_row(cluster: Json) -> tuple[object, ...]:
    ready = _condition(cluster, "Ready")
    health = "yes" if ready.get("status") == "True" else f"no: {ready.get('message', 'not reported yet')}"
    return cluster["name"], health, cluster.get("readyNodes", ""), cluster.get("placedPods", "")


def _condition(status: Json, type: str) -> Json:
    return next((entry for entry in status.get("conditions") or () if entry["type"] == type), {})
