"""`podgate join --rotate`: a new token for podgate's account, and nothing else.

The old token is revoked only once the controller has used the new one, so the command can be broken off at any point.
"""

import asyncio
import time

import click
import yaml

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.cli.join import at_home, objects
from podgate.cli.join.in_target import MANAGER, Target
from podgate.core import fields, words
from podgate.kube import resources
from podgate.kube.client import Client


async def rotate(home: Client, target: Target, name: str, origin: str, target_ids: tuple[str, ...], wait: int) -> None:
    cluster = await home.find(resources.TARGET_CLUSTERS, name)
    if cluster and (other := at_home.known_id(cluster)) and other not in target_ids:
        raise click.ClickException(f"TargetCluster {name} is another cluster, with the ID {other}; check the context")
    config = _with_a_token(await at_home.stored_kubeconfig(home, name))
    in_use = dig(cluster, "spec", "kubeconfigSecretRef") == {"name": objects.secret_name(name), "key": "kubeconfig"}
    if not (config and in_use and await target.account(origin)):
        raise click.ClickException(f"{name} uses no account that `podgate join` made; join it without --rotate")

    old = await target.tokens(origin)
    config["users"][0]["user"]["token"] = await target.new_token(origin)
    secret = objects.kubeconfig_secret(name, origin, yaml.safe_dump(config), cluster)
    version = (await home.apply(secret, manager=MANAGER))["metadata"]["resourceVersion"]
    click.echo(f"Here: Secret {names.NAMESPACE}/{objects.secret_name(name)} has a new token.")

    if problem := await _until_used(home, name, version, wait):
        secrets = " ".join(each["metadata"]["name"] for each in old)
        by_hand = f", or revoke it in the target: kubectl -n {names.REMOTE_NAMESPACE} delete secret {secrets}"
        raise click.ClickException(
            f"podgate has not used the new token after {wait} s: {problem}. No token was revoked; "
            f"rotate again once that is fixed{by_hand if old else ''}"
        )
    await target.revoke(old)
    click.echo(f"There: podgate uses it. Revoked {words.count(len(old), 'older token')}.")


def _with_a_token(kubeconfig: str | None) -> Json | None:
    """Parse a kubeconfig, if it still has the one user that `join` wrote."""
    config = objects.parsed(kubeconfig)
    users = config.get("users")
    return config if isinstance(users, list) and len(users) == 1 and dig(users[0], "user", "token") else None


async def _until_used(home: Client, name: str, version: str, seconds: float) -> str | None:
    """Wait until the controller has read the target with this version of the Secret. Otherwise return why not."""
    deadline = time.monotonic() + seconds
    while True:
        cluster = await home.get(resources.TARGET_CLUSTERS, name)
        if dig(cluster, "status", "kubeconfigSecretVersion") == version:
            return None
        if time.monotonic() >= deadline:
            silent = "the controller does not run, or is older than this command; see `podgate status`"
            return str(fields.condition(cluster, "Connected").get("message") or silent)
        await asyncio.sleep(0.2)
