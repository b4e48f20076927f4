"""`podgate doctor`: the usual mistakes in an install, each with its mend. It changes nothing."""

import asyncio
from collections.abc import AsyncIterator, Callable

import click

from podgate.cli import options, show
from podgate.cli.doctor import applied, running, tls, use
from podgate.cli.doctor.finding import Finding
from podgate.core import words
from podgate.kube import errors
from podgate.kube.client import Client

_Check = Callable[[Client], AsyncIterator[Finding]]

# Causes come before their effects, so the first finding is the one to mend first.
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
}


@click.command()
@options.output
@options.connected
async def doctor(client: Client, output: str) -> None:
    """Check the install, and say how to mend what is wrong. Exits with 1 if anything is."""
    results = await examine(client)
    findings = [{"check": check, **each._asdict()} for check, found in results.items() for each in found]
    if output == "json":
        show.as_json({"ok": not findings, "checks": list(results), "findings": findings})
    else:
        for check, found in results.items():
            show.line(f"{'FAIL' if found else 'ok':6}{check}")
            for finding in found:
                show.line(f"        {finding.problem}")
                show.line(f"          Mend: {finding.mend}")
        show.line()
        show.line(f"{words.count(len(findings), 'problem')}; begin with the first." if findings else "All is well.")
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
        mend = "run doctor as a cluster admin" if denied else "mend the problems above, and run doctor again"
        found.append(Finding(f"this could not be checked: {error}", mend))
    return found
