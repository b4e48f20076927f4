"""A source's Events say where it went and what happens to it there, and nothing false."""

import pytest

from podgate.api import names
from podgate.cli.join import objects as join_objects
from podgate.cli.join import rights
from podgate.controller.remote.events import backlog
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import events_of
from tests.cluster.remote.targets import kubeconfig, token_of, wanting

PULL = 'Failed to pull image "example.com/none": not found'


async def report(target, delegate, name, reason, message, type="Warning", **about):
    """Play the target's kubelet."""
    subject = {"kind": "Pod", **{key: delegate["metadata"][key] for key in ("namespace", "name", "uid")}, **about}
    metadata = {"name": name, "namespace": target.namespace}
    event = {"metadata": metadata, "involvedObject": subject, "reason": reason, "message": message, "type": type}
    await target.client.create(resources.EVENTS, event | {"count": 1})


async def copies(tenant, reason, holds):
    async def check():
        found = await tenant.client.items(resources.EVENTS, tenant.namespace, fields=f"reason={reason}")
        assert holds(found), [(each["message"], each["count"]) for each in found]
        return found or True

    return await eventually(check)


async def use_account(tenant, target, *, with_events):
    """Have podgate reach the target with an account that may run pods only in the tenant's namespace."""
    for body in join_objects.account(tenant.namespace, [target.namespace]):
        if not with_events and "rules" in body:
            body["rules"] = [rule for rule in body["rules"] if rule != rights.EVENTS]
        await target.client.apply(body)
    plane = target.remote.plane
    token = await token_of(plane, names.REMOTE_NAMESPACE, join_objects.account_name(tenant.namespace))
    config = {"stringData": {"kubeconfig": kubeconfig(plane, target.client.credentials.server, token)}}
    await tenant.client.create(
        resources.SECRETS, {"metadata": {"name": tenant.namespace, "namespace": names.NAMESPACE}, **config}
    )
    await target.change(kubeconfigSecretRef={"name": tenant.namespace})


@pytest.mark.parametrize("account", ["everywhere", "in one namespace"])
async def test_describe_shows_where_a_pod_went_and_a_failed_pull_there(tenant, join, east, plane, account):
    target = await join(east)
    if account == "in one namespace":
        await use_account(tenant, target, with_events=True)
    await tenant.create(**wanting())
    delegate = await target.delegate(await tenant.running("p"))
    await report(target, delegate, "earlier", "Failed", "about an earlier pod of that name", uid="another")
    await report(target, delegate, "pull", "Failed", f"{PULL}\x1b[2J")
    await copies(tenant, "Failed", len)
    await target.client.patch(resources.EVENTS, "pull", {"count": 4}, target.namespace)
    [copy] = await copies(tenant, "Failed", lambda found: [each["count"] for each in found] == [4])
    assert (copy["type"], "\x1b" in copy["message"]) == ("Warning", False)

    shown = (await plane.kubectl("describe", "pod", "p", "-n", tenant.namespace)).stdout
    where = f"it runs in cluster east, as pod {target.namespace}/{delegate['metadata']['name']} on node east-"
    assert f"east: {PULL}" in shown
    assert where in shown


async def test_a_pod_gets_only_so_many_events_and_its_chatter_keeps_no_warning_out(tenant, join, east):
    target = await join(east)
    await tenant.create(**wanting())
    delegate = await target.delegate(await tenant.running("p"))
    for number in range(backlog.MOST_PER_POD + 10):
        await report(target, delegate, f"chatter-{number}", "Pulled", str(number), "Normal")
    await report(target, delegate, "pull", "Failed", PULL)
    [warning] = await copies(tenant, "Failed", len)
    await copies(tenant, "Pulled", lambda found: len(found) >= backlog.MOST_PER_POD)
    await target.client.patch(resources.EVENTS, "chatter-0", {"count": 2}, target.namespace)
    chatter = await copies(tenant, "Pulled", lambda found: any(each["count"] == 2 for each in found))
    assert len(chatter) == backlog.MOST_PER_POD
    assert warning["message"] == f"east: {PULL}"


async def test_no_warning_of_homes_scheduler_stays_on_a_remote_pod_and_true_ones_do(tenant, join, east):
    await join(east, growsFromZero=True)
    await tenant.burst(10, **wanting())
    for number in range(10):
        await tenant.running(f"p{number}")
    await tenant.create("local", nodeSelector={"disk": "none"})
    await tenant.create("remote", nodeSelector={"disk": "none"}, **wanting())

    async def only_the_true_ones():
        said = await events_of(tenant, "FailedScheduling")
        assert said.keys() == {"local", "remote"}
        return said

    assert (await eventually(only_the_true_ones))["remote"].startswith("east: 0/2 nodes are available")
    assert len(await events_of(tenant, "Scheduled")) == 10


async def test_an_account_that_may_not_read_events_still_runs_pods(tenant, join, east):
    target = await join(east)
    await use_account(tenant, target, with_events=False)
    await tenant.create(**wanting())
    await tenant.running("p")
    await copies(tenant, "Scheduled", len)
