"""`podgate release`: lets an admin ungate a waiting pod, and records who did and why."""

from typing import NamedTuple

import click

from podgate.api import names
from podgate.cli import caches, options, show
from podgate.controller import events
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.groups import Phase
from podgate.controller.cache.pods import Pod
from podgate.controller.release import override
from podgate.core import fields, markers, words
from podgate.kube import access, errors, identity, resources
from podgate.kube.client import Client, Patch

_LONGEST_REASON = 500
_TRIES = 5


@click.command()
@click.argument("name", metavar="POD")
@click.option("--cluster", metavar="NAME", help="The local TargetCluster to use, whatever the pod's constraints say.")
@click.option("--reason", metavar="TEXT", default="", help="Why, for the note on the pod and the Event.")
@click.option("--group", "whole_group", is_flag=True, help="Release every waiting pod of the pod's group.")
@options.connected_to_namespace
async def release(client: Client, name: str, cluster: str | None, reason: str, whole_group: bool = False) -> None:
    """Let a waiting pod start whatever its quotas say. It is still counted."""
    if len(reason) > _LONGEST_REASON:
        raise click.BadParameter(f"shorten it to {_LONGEST_REASON} characters", param_hint="--reason")
    order = _Order(client, await _authorised_user(client), reason, cluster, {})
    body = await client.get(resources.PODS, name.removeprefix("pod/"), client.credentials.namespace)
    cache, title = await caches.load(client), "/".join(fields.key(body))
    if not (pod := cache.pods.get(body["metadata"]["uid"])):
        raise click.ClickException(f"pod {title} was not released: it has just been deleted")
    others, group = override.waiting_with(cache, pod), cache.groups.name_of(pod.uid)
    was_forming = group and cache.groups.followed_by((pod.namespace, group)).phase is Phase.FORMING

    if pod.gated or not (whole_group and others):
        await order.release(cache, pod)
    for other in others if whole_group else ():
        await order.release(cache, other, if_waiting=True)
    if group and others and was_forming and not whole_group:
        show.line(
            f"  group {markers.shown(group)} has now started, so its {words.count(len(others), 'other pod')} "
            "will not wait to go together: each starts once it has quota"
        )
        show.line(f"  to release the whole group: podgate release -n {pod.namespace} {pod.name} --group")


class _Order(NamedTuple):
    client: Client
    who: str
    reason: str
    cluster: str | None
    peers: override.Peers

    async def release(self, cache: Cache, pod: Pod, *, if_waiting: bool = False) -> None:
        title = f"pod {pod.namespace}/{pod.name}"
        try:
            for _ in range(_TRIES):
                current = cache.pods.get(pod.uid)
                if if_waiting and not (current and current.gated):  # The controller may have been quicker.
                    return
                if current is None:
                    raise override.Refused("it has just been deleted")
                plan = override.plan(
                    cache, current, who=self.who, why=self.reason, cluster=self.cluster, peers=self.peers
                )
                if await self._write(current, plan):
                    await self._tell(title, current, plan.cluster)
                    return
                body = await self.client.find(resources.PODS, pod.name, pod.namespace)
                cache.set_pod(pod.uid, body if body and body["metadata"]["uid"] == pod.uid else None)
            raise override.Refused("it keeps changing; try again")
        except override.Refused as error:
            fix = "; fix that, or choose with --cluster" if isinstance(error, override.Unplaced) else ""
            raise click.ClickException(f"{title} was not released: {error}{fix}") from error

    async def _write(self, pod: Pod, plan: override.Override) -> bool:
        try:
            await self.client.patch(resources.PODS, pod.name, plan.patch, pod.namespace, kind=Patch.STRATEGIC)
        except errors.ApiError as error:
            if not errors.is_stale(error):
                raise
            return False
        return True

    async def _tell(self, title: str, pod: Pod, cluster: str | None) -> None:
        where = f" into cluster {cluster}" if cluster else ""
        told = f"{self.who} released it{where} past podgate's gates: {self.reason or 'no reason was given'}"
        await events.record(self.client, pod, "Overridden", told, warning=True)
        show.line(f"{title} is released{where}, and counts against its quotas")
        if pod.protected:
            show.line("  it is protected, so no other pod can take its quota back")
        if pod.gated and pod.gated.plan and pod.gated.plan.victims:
            show.line("  it evicts no further pod, and the controller withdraws the notices that it gave")
        if pod.gated and (others := [gate for gate in pod.gated.gates if gate not in names.GATES]):
            show.line(f"  it still has the gates of others: {', '.join(others)}")


async def _authorised_user(client: Client) -> str:
    """Check that the caller may release pods, and return their name.

    The admission policies would refuse the write anyway, but with a message that is meant for tenants.
    """
    right = {"group": names.GROUP, "resource": resources.PODGATES.plural, "name": names.PODGATE, "verb": "release"}
    who = await identity.user(client)
    if not await access.caller_may(client, right):
        raise click.ClickException(
            f"{who} lacks the verb release on podgates/{names.PODGATE}; ask an admin for the role podgate-release"
        )
    return who
