"""Which guarantees are accepted, who may set what evicts, and what of a preemption a tenant cannot forge."""

import asyncio
import json

from podgate.api import names
from podgate.cli.uninstall import steps
from podgate.controller.remote.pods import status_sync
from podgate.core import entry
from podgate.kube import errors, resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, refused, succeeds
from tests.monitoring import Scrape

GPU = "requests.example.com/gpu"
NOW = "2026-01-01T00:00:00Z"
NOTICE = {"type": names.NOTICE_CONDITION, "status": "True", "reason": "Reclaim", "lastTransitionTime": NOW}
RECORDS = dict.fromkeys(
    (
        names.BORROWED_ANNOTATION,
        names.EVICT_AT_ANNOTATION,
        names.EVICTING_ANNOTATION,
        names.PLAN_ANNOTATION,
        names.PROTECTED_ANNOTATION,
        names.RUNNING_SINCE_ANNOTATION,
    ),
    NOW,
)
SELECTORS = {
    "scopes": ["Terminating"],
    "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]},
    "podSelector": {"matchLabels": {"a": "b"}},
    "clusters": ["east"],
}
MANY = [f"requests.{'a' * 60}.example.com/r{number}" for number in range(256)]

ACCEPTED = [
    {},
    {"guaranteed": {GPU: 4}},
    {"weight": 2},
    {"guaranteed": {"cpu": 0.5, "memory": "1Gi", "pods": 3}, "hard": {"requests.cpu": "500m", "memory": 2**30}},
    {"guaranteed": {"cpu": " 2 ", "limits.cpu": 9}, "hard": {"cpu": "+2.", "requests.memory": 1}},
    {"guaranteed": {"gpu.deviceclass.resource.k8s.io/devices": 1e21, "count/pods": 1}},
    {"guaranteed": dict.fromkeys(MANY, 1), "hard": dict.fromkeys(MANY, "1k"), "surge": dict.fromkeys(MANY, 1)},
    {"hard": {"pods": 1}, "preemption": {}, **SELECTORS},
]
REFUSED = [
    ({"guaranteed": {"memory": "1GB"}, "hard": {"memory": 1}}, "spec.guaranteed.memory: not an amount"),
    ({"guaranteed": {"pods": -1}}, "spec.guaranteed.pods: not an amount"),
    ({"guaranteed": {"cpu": {"min": 1}}, "hard": {"cpu": 1}}, "spec.guaranteed.cpu: not an amount"),
    ({"guaranteed": {"request.cpu": 1}}, 'spec.guaranteed: unknown resource "request.cpu"; write requests.cpu'),
    ({"guaranteed": {"secret": 1}}, 'spec.guaranteed: unknown resource "secret"; write a name like pods'),
    ({"guaranteed": {"services": 1}}, "spec.guaranteed: only what pods use can be guaranteed; remove services"),
    ({"guaranteed": {"count/jobs.batch": 1}}, "can be guaranteed; remove count/jobs.batch"),
    ({"guaranteed": {GPU: 5}, "hard": {GPU: "4"}}, f"spec.guaranteed.{GPU}: 5 is above spec.hard.{GPU}, which is 4; "),
    ({"guaranteed": {"cpu": 0.6}, "hard": {"requests.cpu": "500m"}}, "cpu: 0.6 is above spec.hard.requests.cpu"),
    ({"guaranteed": {"requests.memory": "1Gi"}, "hard": {"memory": "1G"}}, "1Gi is above spec.hard.memory"),
    ({"guaranteed": {"hugepages-2Mi": 1e21}, "hard": {"requests.hugepages-2Mi": 2}}, "is above"),
    ({"guaranteed": {"cpu": " +3."}, "hard": {"cpu": 2.5, "requests.cpu": ".5e1"}}, "above spec.hard.cpu"),
    ({"guaranteed": {"memory": 2**53 + 1}, "hard": {"memory": 2**53}}, "is above"),
    *(({"guaranteed": {"pods": 1}, key: value}, f"; remove spec.{key}, or") for key, value in SELECTORS.items()),
    *(({"weight": 1, key: value}, f"spec.{key}, or put weight in") for key, value in SELECTORS.items()),
]


def quota(namespace, name="quota", **spec):
    """The namespace None makes it a shared one."""
    kind, more = ("PodQuota", {}) if namespace else ("SharedPodQuota", {"namespaceSelector": {}})
    metadata = builders.metadata(name, namespace)
    return {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec | more}


def with_conditions(*conditions):
    return {"status": {"conditions": list(conditions)}}


async def test_a_guarantee_is_checked_on_both_kinds(plane, client, tenant):
    async def problem(namespace, spec):
        body = quota(namespace, **spec)
        try:
            await client.create(resources.of(body), body, dry_run=True)
        except errors.ApiError as error:
            return str(error)

    for namespace in (tenant.namespace, None):
        for spec in ACCEPTED:
            assert await problem(namespace, spec) is None
        for spec, words in REFUSED:
            assert words in (await problem(namespace, spec) or ""), spec

    idle = {"guaranteed": {"example.com/gpu": 1, "gpu.deviceclass.resource.k8s.io/device": 1}}
    body = quota(tenant.namespace, hard={"example.com/gpu": 1}, **idle)
    warnings = (await plane.kubectl("create", "--dry-run=server", "-f", "-", stdin=json.dumps(body))).stderr
    assert "spec.hard and spec.guaranteed: example.com/gpu counts nothing unless" in warnings
    assert ": spec.guaranteed: gpu.deviceclass.resource.k8s.io/device counts nothing; write CLASS" in warnings


async def test_only_who_may_edit_shared_quotas_sets_what_evicts(plane, client, tenant, user):
    namespace, quotas = tenant.namespace, resources.POD_QUOTAS
    owner = (await user("cluster-admin")).client  # Of its namespace alone.
    fields = {"guaranteed": {"pods": 2}, "weight": 2, "preemption": {"minRunSeconds": 5}}
    others = {"guaranteed": {"pods": 3}, "weight": 3, "preemption": {"minRunSeconds": 6}}
    await owner.create(quotas, quota(namespace, "plain", hard={"pods": 1}))

    for field, value in fields.items():
        words = f"spec.{field} affects other namespaces"
        await refused(words, owner.create(quotas, quota(namespace, field, **{field: value})))
        await refused(words, owner.patch(quotas, "plain", {"spec": {field: value, "hard": None}}, namespace))
        await client.create(quotas, quota(namespace, field, **{field: value}))
        for change in (others[field], None):
            await refused(words, owner.patch(quotas, field, {"spec": {field: change}}, namespace))
        await refused(f"{words}.* may delete", owner.delete(quotas, field, namespace))
        await owner.patch(quotas, field, {"spec": {"hard": {"pods": 9}}, "metadata": {"labels": {"a": "b"}}}, namespace)
    for key, value in SELECTORS.items():
        await refused(f"may change spec.{key} of", owner.patch(quotas, "preemption", {"spec": {key: value}}, namespace))
    gone = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}]
    for key, value in (("ownerReferences", gone), ("finalizers", ["example.com/stay"])):
        await refused(f"change metadata.{key} of", owner.patch(quotas, "weight", {"metadata": {key: value}}, namespace))
    await refused("may delete", owner.request("DELETE", quotas.path(namespace), {"labelSelector": "a=b"}))
    await owner.delete(quotas, "plain", namespace)
    assert {body["metadata"]["name"] for body in await client.items(quotas, namespace)} == fields.keys()

    async def as_user(name, *arguments):
        return (await plane.kubectl(f"--as={name}", "-n", namespace, *arguments, check=False)).stderr

    # Kubernetes' own controllers delete with these accounts. Waiting for them to do so takes up to half a minute.
    for account, name in (("namespace-controller", "guaranteed"), ("generic-garbage-collector", "preemption")):
        assert not await as_user(f"system:serviceaccount:kube-system:{account}", "delete", "podquota", name)

    metadata = {"name": namespace}
    rule = {"apiGroups": [names.GROUP], "resources": ["sharedpodquotas"], "verbs": ["patch"]}
    binding = {
        "roleRef": {"kind": "ClusterRole", **metadata},
        "subjects": [{"kind": "User", "name": "cluster-admin-0"}],
    }
    await client.create(resources.CLUSTER_ROLES, {"metadata": metadata, "rules": [rule]})
    await client.create(resources.CLUSTER_ROLE_BINDINGS, {"metadata": metadata, **binding})
    try:
        await eventually(lambda: succeeds(owner.patch(quotas, "weight", {"spec": {"weight": 3}}, namespace)))
        await owner.delete(quotas, "weight", namespace)
    finally:
        await client.delete(resources.CLUSTER_ROLE_BINDINGS, namespace)
        await client.delete(resources.CLUSTER_ROLES, namespace)


async def test_a_notice_outlasts_everyone_but_podgate(plane, client, tenant, user):
    writes_status = {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}
    editor, kubelet = await user("edit", writes_status), await user("view", writes_status, groups=["system:nodes"])
    status = {"kind": Patch.STRATEGIC, "subresource": "status"}
    plain = {"serviceAccountName": "default", "automountServiceAccountToken": False, "schedulerName": "none"}
    manifest = builders.pod("p", namespace=tenant.namespace, **plain)
    made = await editor.client.create(
        resources.PODS, builders.pod("p", namespace=tenant.namespace, annotations=RECORDS, **plain)
    )
    assert RECORDS.keys().isdisjoint(made["metadata"].get("annotations", ()))
    await tenant.released("p")
    words = f"the condition {names.NOTICE_CONDITION};"
    await refused(words, editor.patch("p", with_conditions(NOTICE), **status))
    await kubelet.patch("p", with_conditions(NOTICE), dry_run=True, **status)

    # The controller would take back records that it has no reason for, but not from a pod that has finished.
    await tenant.patch("p", {"status": {"phase": "Succeeded"}}, **status)
    await tenant.patch("p", with_conditions(NOTICE) | {"metadata": {"annotations": RECORDS}}, **status)
    for change in (NOTICE | {"status": "False"}, NOTICE | {"message": "never mind"}, NOTICE | {"$patch": "delete"}):
        await refused(words, editor.patch("p", with_conditions(change), **status))
    await refused(words, editor.patch("p", {"status": {"conditions": None}}, subresource="status"))
    await editor.patch("p", with_conditions({"type": "example.com/ready", "status": "True"}), **status)
    for verb in ("apply", "replace"):
        await plane.kubectl("--kubeconfig", editor.kubeconfig, verb, "-f", "-", stdin=json.dumps(manifest))
    pod = await editor.patch(
        "p", [{"op": "add", "path": "/metadata/annotations", "value": {"a": "b"}}], kind=Patch.JSON
    )
    assert pod["metadata"]["annotations"].items() >= RECORDS.items()

    # As a source pod, it keeps its own notice whatever its delegate has. Nothing is copied to one that has finished.
    pod["status"]["phase"] = "Running"
    theirs = {"status": {"phase": "Running", "conditions": [NOTICE | {"reason": "Theirs"}]}}
    for patch in (
        status_sync.status(pod, theirs, routable=False, now=NOW),
        status_sync.unknown(pod, "no answer", NOW),
        status_sync.failed(pod, "Lost", "it is gone", NOW),
    ):
        assert patch
        synced = await tenant.patch("p", {"status": patch}, dry_run=True, **status)
        assert condition(synced["status"], names.NOTICE_CONDITION).items() >= NOTICE.items()

    await steps.withdraw_notices(client)
    pod = await tenant.get("p")
    assert not condition(pod["status"], names.NOTICE_CONDITION) and condition(pod["status"], "example.com/ready")
    assert RECORDS.keys() & pod["metadata"]["annotations"] == {
        names.PROTECTED_ANNOTATION,
        names.RUNNING_SINCE_ANNOTATION,
    }


async def test_a_pod_that_podgate_did_not_release_cannot_become_protected(client, tenant, user, new_tenant):
    late = await new_tenant(enabled=False)
    writes_status = {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]}
    editor, early = await user("edit"), await user("edit", writes_status, namespace=late.namespace)

    def says(value):
        return {"metadata": {"annotations": {names.PREEMPTIBLE_ANNOTATION: value}}}

    await asyncio.gather(
        editor.create("released"),
        editor.create("waits", schedulingGates=[{"name": "example.com/never"}]),
        early.create("older"),
        early.create("protected", **says("false")["metadata"]),
    )
    uid = (await early.create("posing"))["metadata"]["uid"]
    await early.patch("posing", {"metadata": {"annotations": entry.note(uid, entry.Entry.RELEASED)}})
    await tenant.released("released")
    for name in ("released", "waits"):
        await editor.patch(name, says("false"))

    await client.patch(resources.NAMESPACES, late.namespace, {"metadata": {"labels": {names.ENABLED_LABEL: "true"}}})

    async def is_guarded():
        return not await succeeds(early.patch("older", says("false"), dry_run=True))

    await eventually(is_guarded)
    await early.patch("protected", {"metadata": {"labels": {"a": "b"}}})
    await early.patch("protected", says("true"))
    for name in ("older", "protected", "posing"):
        for subresource in (None, "status"):
            await refused('cannot become "false"', early.patch(name, says("false"), subresource=subresource))
    await late.patch("older", says("false"))


async def test_the_leader_serves_resource_seconds(tenant, podgate):
    await tenant.client.create(resources.POD_QUOTAS, quota(tenant.namespace, guaranteed={"pods": 1}))
    await tenant.create(cpu="1")

    async def counted():
        scrape, name = await Scrape.of(podgate.port), "podgate_namespace_resource_seconds_total"
        return all(scrape.value(name, tenant=tenant.namespace, resource=each) for each in ("pods", "requests.cpu"))

    await eventually(counted)
