"""What a user with the role `edit` can and cannot do, the admin's override, and pods that got in ungated."""

import json

import aiohttp

from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from podgate.webhook import mutate
from tests import builders
from tests.cluster.helpers import cli, events_of, our_gates, refused, status_of, until_gated_for_certain
from tests.scheduling import asking

QUOTA = "WaitingForQuota"
RECORDS = (
    *mutate.RELEASE_RECORDS,
    *(("annotations", key) for key in (*mutate.WEBHOOK_ANNOTATIONS, names.SOURCE_ANNOTATION)),
    *(("labels", key) for key in (names.ORIGIN_LABEL, names.SOURCE_UID_LABEL)),
)


def without_gate(name):
    return {"spec": {"schedulingGates": [{"$patch": "delete", "name": name}]}}


def owned_by(kind, name, uid, api_version="apps/v1"):
    return [{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": True}]


async def test_a_tenant_cannot_touch_our_gates_or_records(plane, tenant, user, new_pool):
    await new_pool("guarded", labels={"site": "guarded"})
    editor = await user("edit", {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]})
    await tenant.quota(hard={"pods": "1"}, podSelector={"matchLabels": {"tier": "a"}})
    fields = {"labels": {"tier": "a"}, "annotations": asking("nodeSelector: {site: guarded}")}
    await editor.create("runs", **fields)
    await tenant.running("runs")
    await editor.create("waits", schedulingGates=[{"name": "ApplicationAwareQuotaGate"}], **fields)
    await tenant.waits("waits", QUOTA)

    for gate in names.GATES:
        await refused("only podgate may remove", editor.patch("waits", without_gate(gate), kind=Patch.STRATEGIC))
    virtual = {"spec": {"nodeSelector": {names.VIRTUAL_NODE_LABEL: "eu"}}}
    await refused(f"or remove {names.VIRTUAL_NODE_LABEL};", editor.patch("waits", virtual))
    for name, subresource in (("waits", None), ("runs", None), ("runs", "status")):
        stored = (await tenant.get(name))["metadata"]
        edits = [(key, {section: {key: "forged"}}) for section, key in RECORDS]
        edits += [(key, {section: {key: None}}) for section, key in RECORDS if key in stored[section]]
        for key, metadata in (*edits, (names.FINALIZER, {"finalizers": [names.FINALIZER]})):
            await refused(f"or remove {key};", editor.patch(name, {"metadata": metadata}, subresource=subresource))

    await editor.patch("waits", without_gate("ApplicationAwareQuotaGate"), kind=Patch.STRATEGIC)
    await editor.patch("runs", {"metadata": {"labels": {"tier": "b"}, "annotations": {"note": "mine"}}})
    await editor.patch("waits", {"metadata": {"annotations": asking("nodeSelector: [site]")}})
    await tenant.waits("waits", "InvalidConstraints")
    await tenant.quota_shows(used={"pods": "1"})

    plain = {"serviceAccountName": "default", "automountServiceAccountToken": False}
    for name, more in (("held", fields), ("unbound", {"nodeSelector": {"no": "node"}})):
        manifest = json.dumps(builders.pod(name, namespace=tenant.namespace, **plain, **more))
        await plane.kubectl("--kubeconfig", editor.kubeconfig, "apply", "-f", "-", stdin=manifest)
        await (tenant.waits(name, QUOTA) if name == "held" else tenant.released(name))
        for verb in ("apply", "replace"):
            await plane.kubectl("--kubeconfig", editor.kubeconfig, verb, "-f", "-", stdin=manifest)
    assert await tenant.released_now() == {"runs", "unbound"}

    for name in ("podgate-guard-pods", "podgate-guard-surge", "podgate-guard-quotas"):
        assert not (await status_of(tenant.client, resources.POLICIES, name))["typeChecking"]


async def test_a_tenant_cannot_pose(client, tenant, user):
    editor = await user("edit")
    await tenant.quota(hard={"pods": "1"}, surge={"pods": "5"})
    app = await editor.client.create(resources.DEPLOYMENTS, builders.deployment(namespace=tenant.namespace))
    (first,) = await eventually(tenant.pods)
    running = await tenant.running(name := first["metadata"]["name"])
    (real,) = running["metadata"]["ownerReferences"]

    def stamp(controller):
        return {names.CREATOR_ANNOTATION: f"{real['uid']} system:serviceaccount:kube-system:{controller}-controller"}

    poses = {
        "mirror": {"annotations": {names.MIRROR_ANNOTATION: "x"}},
        "daemon": {"annotations": stamp("daemon-set"), "ownerReferences": owned_by("DaemonSet", "d", real["uid"])},
        "delegate": {"labels": {names.ORIGIN_LABEL: "x"}, "annotations": {names.DELEGATOR_ANNOTATION: "x"}},
        "replacement": {"annotations": stamp("replicaset"), "ownerReferences": [real]},
    }
    for pose, metadata in poses.items():
        body = builders.pod(pose, namespace=tenant.namespace, nodeName="node01", automountServiceAccountToken=False)
        body["metadata"] |= metadata
        made = await editor.client.create(resources.PODS, body, dry_run=True)
        assert our_gates(made) == [names.QUOTA_GATE]
        assert metadata["annotations"].items().isdisjoint(made["metadata"]["annotations"].items())
        assert names.ORIGIN_LABEL not in made["metadata"].get("labels", {})

    for owners in (None, [real | {"kind": "DaemonSet"}], [real | {"controller": False}]):
        await refused("only the pod's creator", editor.patch(name, {"metadata": {"ownerReferences": owners}}))
    extra = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "uid": app["metadata"]["uid"]}
    await editor.patch(name, {"metadata": {"ownerReferences": [real, extra]}}, dry_run=True)

    claim = {
        "ownerReferences": owned_by("Deployment", "app", app["metadata"]["uid"]),
        "annotations": {"deployment.kubernetes.io/revision": "9"},
    }
    own = {"metadata": {"name": "own", "namespace": tenant.namespace}, "spec": builders.deployment("own")["spec"]}
    forged = own | {"metadata": own["metadata"] | claim}
    await refused("only the Deployment controller", editor.client.create(resources.REPLICA_SETS, forged))
    await editor.client.create(resources.REPLICA_SETS, own)
    for each in ("own", real["name"]):
        edit = editor.client.patch(resources.REPLICA_SETS, each, {"metadata": claim}, tenant.namespace)
        await refused("only the Deployment controller", edit)
    await editor.client.patch(
        resources.REPLICA_SETS, real["name"], {"metadata": {"labels": {"a": "b"}}}, tenant.namespace
    )
    await tenant.quota_shows(used={"pods": "1"}, waitingPods=1)

    # Kubernetes itself still takes the owner off a pod that has left its ReplicaSet's selector.
    await editor.patch(name, {"metadata": {"labels": {"app": "debugged"}}})
    await tenant.until(name, lambda pod: "ownerReferences" not in pod["metadata"])


async def test_a_tenant_cannot_pose_as_a_cheaper_application(client, tenant, user):
    editor = await user("edit")
    selector = {"matchLabels": {"cheap": tenant.namespace}}
    owner = {"apiVersion": names.API_VERSION, "kind": "PodQuota", "creators": ["the-operator"]}
    free = {"charge": {"requests.cpu": "0"}, "replace": True}
    rules = {f"{tenant.namespace}-label": {"podSelector": selector}, f"{tenant.namespace}-owner": {"owner": owner}}
    try:
        for name, spec in rules.items():
            await client.create(resources.USAGE_RULES, {"metadata": {"name": name}, "spec": spec | free})
            await status_of(client, resources.USAGE_RULES, name, Ready="True")
        await tenant.quota(hard={"requests.cpu": "1"})
        real = await client.get(resources.POD_QUOTAS, "quota", tenant.namespace)  # Any kind that podgate may read.
        await editor.create("runs", cpu="1")
        await tenant.released("runs")
        claim = owned_by("PodQuota", "quota", real["metadata"]["uid"], names.API_VERSION)
        await editor.patch("runs", {"metadata": {"labels": selector["matchLabels"], "ownerReferences": claim}})
        posing = builders.pod("posing", namespace=tenant.namespace, cpu="1")
        posing["metadata"] |= {
            "ownerReferences": claim,
            "annotations": {names.CREATOR_ANNOTATION: f"{real['metadata']['uid']} the-operator"},
        }
        await editor.client.create(resources.PODS, posing)
        await tenant.waits("posing", QUOTA, "free 0 of 1")
    finally:
        for name in rules:
            await client.delete(resources.USAGE_RULES, name)


async def test_only_its_sender_handles_a_delegate(tenant, user, settings):
    editor, listed = await user("edit"), await user("edit")
    joined = await user("edit", groups=[f"system:serviceaccounts:{names.REMOTE_NAMESPACE}"])
    await settings(delegators=["edit-1"])
    for name, sender in (("listed", listed), ("joined", joined)):
        await sender.create(name, labels={names.ORIGIN_LABEL: "x"}, schedulingGates=[{"name": names.DELEGATE_GATE}])
        for edit in ({"metadata": {"finalizers": [names.WITHDRAWAL_FINALIZER]}}, without_gate(names.DELEGATE_GATE)):
            await refused("only the cluster that sent", editor.patch(name, edit, kind=Patch.STRATEGIC))
            await sender.patch(name, edit, kind=Patch.STRATEGIC, dry_run=True)
        await refused("only podgate may", sender.patch(name, without_gate(names.QUOTA_GATE), kind=Patch.STRATEGIC))


async def test_view_reads_quotas_and_bindings_and_nobody_in_the_namespace_changes_them(tenant, user):
    for role in ("view", "edit", "admin"):
        client = (await user(role)).client
        for resource in (resources.POD_QUOTAS, resources.POD_BINDINGS):
            await client.items(resource, tenant.namespace)
            await refused("forbidden", client.create(resource, {"metadata": builders.metadata("x", tenant.namespace)}))
            await refused("forbidden", client.patch(resource, "x", {}, tenant.namespace))
            await refused("forbidden", client.patch(resource, "x", {}, tenant.namespace, subresource="status"))
            await refused("forbidden", client.delete(resource, "x", tenant.namespace))


async def test_an_outage_under_ignore_and_an_override_without_a_controller(
    plane, client, podgate, tenant, user, settings, new_pool, new_tenant
):
    await new_pool("override", labels={"site": "override"})
    await settings(failurePolicy="Ignore")
    editor, late = await user("edit"), await new_tenant(enabled=False)
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "podgate-release"},
        "subjects": [{"kind": "User", "name": "ada"}],
    }
    await client.create(resources.CLUSTER_ROLE_BINDINGS, {"metadata": {"name": tenant.namespace}, **binding})
    await tenant.quota(hard={"pods": "0"}, podSelector={"matchLabels": {"tier": "a"}})
    await editor.create("placed", labels={"tier": "a"}, annotations=asking("nodeSelector: {site: override}"))
    await editor.create("lost", annotations=asking("nodeSelector: {site: none}"))

    async def release(kubeconfig, *arguments):
        return await cli(kubeconfig, "release", *arguments, "-n", tenant.namespace, check=False)

    await podgate.stop()
    try:
        ada = plane.kubeconfig_for("ada")
        assert "lacks the verb release" in (await release(editor.kubeconfig, "placed")).stderr
        assert "no local cluster passes" in (await release(ada, "lost")).stderr
        done = await release(ada, "placed", "--reason", "an incident")
        assert "released into cluster override" in done.stdout, done.stderr

        await late.create("older")
        await client.patch(
            resources.NAMESPACES, late.namespace, {"metadata": {"labels": {names.ENABLED_LABEL: "true"}}}
        )
        await until_gated_for_certain(tenant)
        forged = {names.JUDGED_ANNOTATION: '{"tier":"b"}', names.ENTRY_ANNOTATION: "guessed released"}
        assert not our_gates(await editor.create("slipped", labels={"tier": "a"}, annotations=forged))
    finally:
        await podgate.start()

    placed = await tenant.running("placed")
    assert placed["spec"]["nodeName"] == "override-0"
    note = json.loads(placed["metadata"]["annotations"][names.OVERRIDE_ANNOTATION])
    assert (note["user"], note["reason"]) == ("ada", "an incident")
    assert (await events_of(tenant, "Overridden"))["placed"].startswith("ada released it into cluster override")
    await tenant.quota_shows(used={"pods": "2"})
    await status_of(client, resources.PODGATES, names.PODGATE, ungatedPods=1)
    assert (await eventually(lambda: events_of(tenant, "Ungated"))).keys() == {"slipped"}
    assert not await events_of(late, "Ungated")

    assert (await release(ada, "lost", "--cluster", "override")).returncode == 0
    assert (await tenant.running("lost"))["spec"]["nodeName"] == "override-0"

    async def counted():
        async with aiohttp.request("GET", f"http://127.0.0.1:{podgate.port + 1}/metrics") as response:
            lines = (await response.text()).splitlines()
        return {"podgate_ungated_pods 1.0", "podgate_overrides_total 1.0"} <= set(lines)

    await eventually(counted)
    await client.delete(resources.CLUSTER_ROLE_BINDINGS, tenant.namespace)
