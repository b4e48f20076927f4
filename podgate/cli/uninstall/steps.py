"""The work of `podgate uninstall`, in an order that is safe to break off at any point."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable

import click

from podgate.api import names
from podgate.api.raw import Json
from podgate.cli import show
from podgate.cli.uninstall import sent_pods, survey, targets
from podgate.cli.uninstall.survey import Abroad, Unplaced
from podgate.controller.cache import pods
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions, patches
from podgate.core import words
from podgate.kube import errors
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS

_WRITERS = 16
_ROUNDS = 10
_ABOUT_EVICTION = (
    names.BORROWED_ANNOTATION,
    names.PLAN_ANNOTATION,
    names.EVICT_AT_ANNOTATION,
    names.EVICTING_ANNOTATION,
)


async def free(client: Client, who: str) -> list[Unplaced]:
    """Free every waiting pod that can be, and return the others. A pod may change meanwhile, so this takes rounds."""
    refused: dict[str, str] = {}

    async def release(pod: Pod, patch: Json) -> None:
        try:
            freed = pods.read(await client.patch(PODS, pod.name, patch, pod.namespace, kind=Patch.STRATEGIC))
        except errors.ApiError as error:
            if errors.is_refusal(error):
                refused[pod.uid] = str(error)
        else:
            if freed.stale_message:  # No controller will be left to replace the message that says it waits.
                await _set_message(client, freed, freed.stale_message)

    for _ in range(_ROUNDS):
        waiting = await survey.waiting(client, who)
        due = [(pod, override) for pod, override in waiting.freed if pod.uid not in refused]
        if not due:
            break
        await _each(release(pod, override.patch) for pod, override in due)
    else:
        waiting = await survey.waiting(client, who)
    for pod, _ in waiting.freed:
        show.line(f"Cannot free {pod.namespace}/{pod.name}: {refused.get(pod.uid, 'no write to it succeeded')}")
    if waiting.freed:
        number = words.count(len(waiting.freed), "pod")
        raise click.ClickException(f"{number} could not be freed; fix or delete them, and run this again")
    return waiting.unplaced


async def repair_evictions(client: Client) -> None:
    """Give the Job's finalizer back to each pod that a controller was about to evict when it stopped."""
    async for page in client.pages(PODS, metadata_only=True):
        marked = (body["metadata"] for body in page["items"] if pods.is_untracked(body))
        await _each(evictions.repair(client, metadata["namespace"], metadata["name"]) for metadata in marked)


async def withdraw_notices(client: Client) -> None:
    """Remove from each pod what says that it may be evicted, or will be. No controller is left to do either."""
    patch = {
        "metadata": {"annotations": dict.fromkeys(_ABOUT_EVICTION)},
        "status": {"conditions": [{"$patch": "delete", "type": names.NOTICE_CONDITION}]},
    }

    async def withdraw(namespace: str, name: str) -> None:
        with contextlib.suppress(errors.ApiError):  # The pod may be gone, and runs on either way.
            await client.patch(PODS, name, patch, namespace, kind=Patch.STRATEGIC, subresource="status")

    async for page in client.pages(PODS, metadata_only=True):
        found = (body["metadata"] for body in page["items"])
        told = (each for each in found if any(key in (each.get("annotations") or ()) for key in _ABOUT_EVICTION))
        await _each(withdraw(each["namespace"], each["name"]) for each in told)


async def bring_home(client: Client, abroad: Abroad) -> None:
    """Save the delegates' results, empty the targets, and then remove the sources' finalizers.

    The finalizers go last, since they are all that remembers the delegates and copies.
    """
    await _each(sent_pods.keep_result(client, sent) for sent in abroad.sent)
    await _each(map(targets.empty, abroad.targets))
    await _each(sent_pods.let_go(client, sent) for sent in abroad.sent)


async def delete(client: Client, unplaced: list[Unplaced]) -> None:
    await _each(client.delete(PODS, pod.name, pod.namespace, uid=pod.uid) for pod, _ in unplaced)


async def tell(client: Client, unplaced: list[Unplaced]) -> None:
    """Tell each pod that stays gated so, in place of a message that says it will get a cluster."""
    await _each(_set_message(client, pod, survey.LEFT_MESSAGE) for pod, _ in unplaced)


async def _set_message(client: Client, pod: Pod, message: str) -> None:
    patch = patches.scheduled_message(pod.version, message)
    with contextlib.suppress(errors.ApiError):  # Nothing depends on it, and a scheduler may have been quicker.
        await client.patch(PODS, pod.name, patch, pod.namespace, kind=Patch.STRATEGIC, subresource="status")


async def _each(jobs: Iterable[Awaitable[None]]) -> None:
    """Do a few jobs at a time. One that fails stops no other, and the first failure is raised at the end."""
    due, failures = iter(jobs), []

    async def work() -> None:
        for job in due:
            try:
                await job
            except errors.KubeError as error:
                failures.append(error)

    await asyncio.gather(*(work() for _ in range(_WRITERS)))
    if failures:
        raise failures[0]
