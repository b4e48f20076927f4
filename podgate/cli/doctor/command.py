"""`podgate doctor`: the usual mistakes in an install, each with its fix. It changes nothing."""

import asyncio
from collections.abc import AsyncIterator, Callable

import click

from podgate.api.raw import Json
from podgate.cli import options, show
from podgate.cli.doctor import applied, running, tls, use
from podgate.cli.doctor.finding import Caution, Finding
from podgate.core import words
from podgate.kube import errors
from podgate.kube.client import Client

_Check = Callable[[Client], AsyncIterator[Finding]]

# Causes come before their effects, so the first finding is the one to fix first.
CHECKS: dict[str, _Check] = {
    "version": applied.version,
    "manifests": applied.objects,
    "rights": applied.rights,
    "deployments": running.deployments,
    "leader": running.leader,
    "certificate": tls.certificate,
    "webhook": running.webhook,
    "health": running.health,
    "namespaces": use.namespaces,
    "quotas": use.quotas,
    "clusters": use.clusters,
    "daemonsets": use.daemon_set_rights,
}


@click.command()
@options.output
@options.connected
async def doctor(client: Client, output: str) -> None:
    """Check the install, and say how to fix what is wrong. Exits with 1 for a problem, and not for a warning."""
    results = await examine(client)
    findings: list[Json] = []
    warnings: list[Json] = []
    for check, found in results.items():
        for each in found:
            (warnings if isinstance(each, Caution) else findings).append({"check": check, **each._asdict()})
    if output == "json":
        show.as_json({"ok": not findings, "checks": list(results), "findings": findings, "warnings": warnings})
    else:
        for check, found in results.items():
            failed = any(each["check"] == check for each in findings)
            show.line(f"{'FAIL' if failed else 'WARN' if found else 'ok':6}{check}")
            for finding in found:
                show.line(f"        {'Warning: ' if isinstance(finding, Caution) else ''}{finding.problem}")
                show.line(f"          Fix: {finding.mend}")
        show.line()
        if findings:
            show.line(f"{words.count(len(findings), 'problem')}; begin with the first.")
        else:
            show.line(f"No problem, and {words.count(len(warnings), 'warning')}." if warnings else "All is well.")
    if findings:
        raise click.exceptions.Exit(1)


async def examine(client: Client) -> dict[str, list[Finding]]:
    """Return the findings of each check."""
    if absent := await applied.absence(client):
        return {"manifests": [absent]}
    return dict(zip(CHECKS, await asyncio.gather(*(_run(check, client) for check in CHECKS.values())), strict=True))


async def _run(check: _Check, client: Client) -> list[Finding]:
    found = []
    try:
        async for finding in check(client):
            found.append(finding)
    except errors.KubeError as error:
        denied = isinstance(error, errors.Forbidden)
        fix = "run doctor as a cluster admin" if denied else "fix the problems above, and run doctor again"
        found.append(Finding(f"this could not be checked: {error}", fix))
    return found
