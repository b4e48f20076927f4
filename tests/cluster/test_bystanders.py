"""Namespaces that did not opt in, and writers that know nothing of podgate, are left alone. And they gain nothing."""

import json

import pytest

from podgate.api import names
from podgate.core import selectors
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import Tenant, our_gates, refused, status_of, succeeds
from tests.scheduling import NO_SCHEDULE, REQUIRED, SELECTS_CLUSTERS, asking

EVERYONE = {"topologyKey": names.CLUSTER_LABEL, "labelSelector": {}, "namespaceSelector": {}}
REPELS_EVERYONE = {"affinity": {"podAntiAffinity": {REQUIRED: [EVERYONE]}}}
FORGED = {names.RESOLVED_ANNOTATION: json.dumps({"annotation": REPELS_EVERYONE})}


@pytest.fixture
async def outsider(new_tenant, user):
    """A user with the role `edit` in a namespace that is not enabled, once the policies have let go of that."""
    made = await user("edit", namespace=(await new_tenant(enabled=False)).namespace)
    await made.create("own", labels={"tier": "a"})
    late = {"metadata": {"annotations": {**asking("{}"), names.ARRIVAL_ANNOTATION: "1"}}}
    await eventually(lambda: succeeds(made.patch("own", late, dry_run=True)))
    return made


def replacing(field, value):
    return [{"op": "add", "path": field, "value": value}]


async def matching(client, namespace, labels):
    """Name the policy bindings and the webhooks that the API server consults on an update of such a pod."""
    of_namespace = (await client.get(resources.NAMESPACES, namespace))["metadata"]["labels"]

    def selects(match):
        pairs = (("namespaceSelector", of_namespace), ("objectSelector", labels))
        return all(selectors.matches(match.get(field, {}), given) for field, given in pairs)

    def on_pods(rules):
        return any(each.startswith("pods") for rule in rules for each in rule["resources"])

    found = set()
    for binding in await client.items(resources.POLICY_BINDINGS, labels="app.kubernetes.io/name=podgate"):
        policy = (await client.get(resources.POLICIES, binding["spec"]["policyName"]))["spec"]["matchConstraints"]
        if on_pods(policy["resourceRules"]) and selects(policy) and selects(binding["spec"].get("matchResources", {})):
            found.add(binding["metadata"]["name"])
    for resource in (resources.MUTATING_WEBHOOKS, resources.VALIDATING_WEBHOOKS):
        webhooks = (await client.get(resource, names.WEBHOOK_CONFIGURATION))["webhooks"]
        found |= {each["name"] for each in webhooks if on_pods(each.get("rules", ())) and selects(each)}
    return found


async def test_nothing_matches_a_pod_where_podgate_does_not_gate(client, tenant, outsider, settings):
    assert await matching(client, outsider.namespace, {"app": "a"}) == set()
    assert names.POD_GUARD in await matching(client, tenant.namespace, {"app": "a"})
    restored = builders.deployment(namespace=outsider.namespace, replicas=0) | {"kind": "ReplicaSet"}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "uid": "saved", "controller": True}
    restored["metadata"]["ownerReferences"] = [owner]
    await eventually(lambda: succeeds(outsider.client.create(resources.REPLICA_SETS, restored, dry_run=True)))

    await settings(namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": outsider.namespace}})
    assert await matching(client, tenant.namespace, {"app": "a"}) == set()
    assert names.POD_GUARD in await matching(client, outsider.namespace, {"app": "a"})


async def test_the_guard_is_evaluated_once_for_a_pod(client, tenant, outsider):
    guards = {names.POD_GUARD, "podgate-guard-released"}
    assert guards & await matching(client, tenant.namespace, {}) == {names.POD_GUARD}
    for namespace in (tenant.namespace, outsider.namespace):
        assert guards & await matching(client, namespace, {names.GUARDED_LABEL: "true"}) == {"podgate-guard-released"}


async def test_the_label_and_delegates_are_guarded_everywhere(client, tenant, user, outsider):
    label = {"metadata": {"labels": {names.GUARDED_LABEL: "true"}}}
    await refused(f"or remove {names.GUARDED_LABEL};", outsider.patch("own", label))
    source = {names.SOURCE_ANNOTATION: "a/b"}
    await outsider.create("delegate", labels={names.ORIGIN_LABEL: "x"}, annotations=source)
    for section, key in (("labels", names.ORIGIN_LABEL), ("annotations", names.SOURCE_ANNOTATION)):
        await refused(f"or remove {key};", outsider.patch("delegate", {"metadata": {section: {key: None}}}))
    stored = await outsider.patch("delegate", replacing("/metadata/annotations", {"a": "b"}), kind=Patch.JSON)
    assert stored["metadata"]["annotations"] == {"a": "b", **source}

    editor = await user("edit")
    await editor.create()
    entry = (await tenant.running("p"))["metadata"]["annotations"]
    await client.patch(resources.NAMESPACES, tenant.namespace, {"metadata": {"labels": {names.ENABLED_LABEL: None}}})

    async def is_let_go():
        return not our_gates(
            await client.create(resources.PODS, builders.pod("new", namespace=tenant.namespace), dry_run=True)
        )

    await eventually(is_let_go)
    for section, key in (("labels", names.GUARDED_LABEL), ("annotations", names.ENTRY_ANNOTATION)):
        await refused(f"or remove {key};", editor.patch("p", {"metadata": {section: {key: None}}}))
    stored = await editor.patch("p", replacing("/metadata/annotations", {"a": "b"}), kind=Patch.JSON)
    assert stored["metadata"]["annotations"] == {"a": "b", **entry}


async def test_records_that_were_forged_before_a_namespace_was_enabled_count_for_nothing(plane, client, outsider):
    uid = (await outsider.get("own"))["metadata"]["uid"]
    forged = {names.ENTRY_ANNOTATION: f"{uid} released", names.JUDGED_ANNOTATION: '{"tier":"b"}'}
    await outsider.patch("own", {"metadata": {"annotations": forged}})
    admin = Tenant(plane, outsider.namespace)
    await client.patch(resources.NAMESPACES, admin.namespace, {"metadata": {"labels": {names.ENABLED_LABEL: "true"}}})
    await admin.quota(hard={"pods": "1"}, podSelector={"matchLabels": {"tier": "a"}})
    await admin.quota_shows(used={"pods": "1"})
    pod = await admin.until("own", lambda pod: names.GUARDED_LABEL in pod["metadata"]["labels"])
    assert pod["metadata"]["annotations"][names.JUDGED_ANNOTATION] == '{"tier":"a"}'


async def test_a_pod_that_podgate_did_not_gate_keeps_nobody_out(client, tenant, outsider, new_pool):
    await new_pool("open", labels={"site": "open"})
    placed = {names.CLUSTER_LABEL: "open"}
    await outsider.create("claims", labels=placed, annotations=FORGED)
    await outsider.create("labelled", labels={**placed, names.GUARDED_LABEL: "true"}, annotations=FORGED)
    uid = (await outsider.create("entered", labels=placed, annotations=FORGED))["metadata"]["uid"]
    await outsider.patch("entered", {"metadata": {"annotations": {names.ENTRY_ANNOTATION: f"{uid} released"}}})
    own_gates = [{"name": gate} for gate in names.GATES]
    others = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["victim"]}]}
    terms = {"affinity": {"podAntiAffinity": {REQUIRED: [EVERYONE | {"labelSelector": others}]}}}
    await outsider.create("gates-itself", annotations=asking(json.dumps(terms)), schedulingGates=own_gates)
    for name in ("claims", "labelled", "entered", "gates-itself"):
        await outsider.running(name)

    await tenant.create(labels={"app": "victim"}, annotations=asking("nodeSelector: {site: open}"))
    assert (await tenant.released("p"))["metadata"]["labels"][names.CLUSTER_LABEL] == "open"


async def test_a_pod_that_gated_itself_gains_nothing_when_its_namespace_is_enabled(client, outsider, new_pool):
    await new_pool("only", labels={"site": "only"})
    admin = Tenant(outsider.plane, outsider.namespace)
    await admin.quota("across", hard={"pods": "0"}, scopes=["CrossNamespacePodAffinity"])
    own_gates, creator = [{"name": gate} for gate in names.GATES], {names.CREATOR_ANNOTATION: "uid an-operator"}
    by_class = {names.RESOLVED_ANNOTATION: json.dumps({"class": {"name": "absent", "cluster": REPELS_EVERYONE}})}
    await outsider.create("runs", annotations=by_class | creator, schedulingGates=own_gates)
    await outsider.create("waits", annotations=asking("nodeSelector: {a: b}") | creator, schedulingGates=own_gates)
    await outsider.running("runs")
    for name in ("runs", "waits"):
        await outsider.until(name, lambda pod: names.CREATOR_ANNOTATION not in pod["metadata"]["annotations"])
    await client.patch(resources.NAMESPACES, admin.namespace, {"metadata": {"labels": {names.ENABLED_LABEL: "true"}}})
    await admin.quota_shows("across", used={"pods": "1"})


async def test_cluster_level_terms_about_other_namespaces_are_in_the_scope_and_why_names_their_pod(
    tenant, new_tenant, user, new_pool
):
    await new_pool("only", labels={"site": "only"})
    await tenant.quota(hard={"pods": "0"}, scopes=["CrossNamespacePodAffinity"])
    editor, other = await user("edit"), await new_tenant()
    await editor.create("written", annotations=asking(json.dumps(REPELS_EVERYONE)))
    await editor.create("moved", annotations=SELECTS_CLUSTERS, **REPELS_EVERYONE)
    for name in ("written", "moved"):
        await tenant.waits(name, "ExceedsQuota", "pods needed 1, free 0 of 0")

    await tenant.delete("moved")
    await tenant.quota(hard={"pods": "1"}, scopes=["CrossNamespacePodAffinity"])
    await tenant.running("written")
    await tenant.quota_shows(used={"pods": "1"})
    await other.create(annotations=asking("{}"))
    assert tenant.namespace not in await other.waits("p", "WaitingForCluster", "has required anti-affinity")
    assert f"kept out by pod {tenant.namespace}/written" in (await other.cli("why", "p")).stdout


async def test_a_whole_field_is_stored_with_what_is_ours_put_back(tenant, user):
    editor = await user("edit")
    await tenant.quota(hard={"pods": "1"}, podSelector={"matchLabels": {"tier": "a"}})
    await editor.create("runs", labels={"tier": "a"}, annotations={"mine": "1"})
    before = (await tenant.running("runs"))["metadata"]
    ours = {
        section: {key: value for key, value in before[section].items() if key.startswith(names.GROUP)}
        for section in ("labels", "annotations")
    }
    for section, own in (("annotations", {"mine": "2"}), ("labels", {"tier": "b"}), ("annotations", {})):
        write = replacing(f"/metadata/{section}", own)
        assert (await editor.patch("runs", write, kind=Patch.JSON))["metadata"][section] == own | ours[section]
        await refused("only podgate may", editor.patch("runs", write, kind=Patch.JSON))  # Now it drops only ours.

    for name in ("waits", "freed"):
        await editor.create(name, labels={"tier": "a"}, schedulingGates=[{"name": "example.com/mine"}])
    no_gates = replacing("/spec/schedulingGates", [])
    stored = await editor.patch("waits", no_gates, kind=Patch.JSON)
    assert stored["spec"]["schedulingGates"] == [{"name": names.QUOTA_GATE}]
    await refused("only podgate may", editor.patch("waits", no_gates, kind=Patch.JSON))
    await tenant.waits("waits", "WaitingForQuota")
    assert not our_gates(await tenant.patch("freed", no_gates, kind=Patch.JSON)), "an admin means it"


async def test_a_waiting_pod_keeps_its_constraints_when_all_its_annotations_are_replaced(tenant, user, new_pool):
    await new_pool("unwanted")
    editor, asked = await user("edit"), asking("nodeSelector: {area: mars}")
    await editor.create("p", annotations=asked)
    await tenant.waits("p", "WaitingForCluster")
    stored = await editor.patch("p", replacing("/metadata/annotations", {"mine": "1"}), kind=Patch.JSON)
    assert stored["metadata"]["annotations"].items() >= (asked | {"mine": "1"}).items()
    await editor.create("later", annotations=asking("{}"))
    await tenant.released("later")
    await tenant.waits("p", "WaitingForCluster")

    await editor.patch("p", {"metadata": {"annotations": {names.CONSTRAINTS_ANNOTATION: None}}})
    await tenant.released("p")


async def test_a_whole_list_of_tolerations_is_stored_with_those_that_podgate_added(tenant, user, new_pool):
    granted, added = ({"key": key, "operator": "Exists"} for key in ("pool", "added"))
    await new_pool("tainted", tolerations=[granted])
    editor = await user("edit")
    await editor.create("placed", annotations=asking("{}"))
    await editor.create("pinned", nodeName="node01")
    for name, ours in (("placed", granted), ("pinned", NO_SCHEDULE)):
        before = (await tenant.running(name))["spec"]["tolerations"]
        own = [each for each in before if each != ours]
        stored = await editor.patch(name, {"spec": {"tolerations": [*own, added]}})
        assert stored["spec"]["tolerations"] == [*own, added, ours]


def copy_of(saved):
    """What a restore creates."""
    metadata = {key: saved["metadata"][key] for key in ("namespace", "labels", "annotations")}
    spec = {key: value for key, value in saved["spec"].items() if key != "nodeName"}
    return {"metadata": metadata | {"name": "copy"}, "spec": spec}


async def test_the_copy_of_a_released_pod_keeps_a_toleration_that_its_author_wrote(tenant):
    await tenant.create(nodeName="node01", tolerations=[NO_SCHEDULE])
    stored = await tenant.client.create(resources.PODS, copy_of(await tenant.running("p")))
    assert "affinity" not in stored["spec"] and NO_SCHEDULE in stored["spec"]["tolerations"]


async def test_the_copy_of_a_released_pod_without_its_node_name_may_go_elsewhere(tenant, user):
    editor = await user("edit")
    await editor.create(nodeName="node01")
    saved = copy_of(await tenant.running("p"))
    saved["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "node02"}
    stored = await editor.client.create(resources.PODS, saved)
    assert "affinity" not in stored["spec"] and NO_SCHEDULE not in stored["spec"]["tolerations"]
    assert (await tenant.running("copy"))["spec"]["nodeName"] == "node02"


async def test_a_namespace_s_default_node_selector_stays_about_nodes(client, tenant, new_pool):
    await new_pool("default", labels={"site": "default"}, node_labels={"team": "a"})
    await new_pool("other", labels={"site": "other"}, node_labels={"team": "a"})
    default = {"scheduler.alpha.kubernetes.io/node-selector": "team=a"}
    await client.patch(resources.NAMESPACES, tenant.namespace, {"metadata": {"annotations": default}})

    async def in_force():
        body = await client.create(resources.PODS, builders.pod(namespace=tenant.namespace), dry_run=True)
        return body["spec"].get("nodeSelector")

    await eventually(in_force)
    app = builders.deployment(namespace=tenant.namespace, annotations=SELECTS_CLUSTERS, nodeSelector={"site": "other"})
    await client.create(resources.DEPLOYMENTS, app)
    await status_of(client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=1)
    (pod,) = await tenant.pods()
    assert pod["spec"]["nodeSelector"] == {"team": "a", "pool": "other"}
    del pod["metadata"]["labels"]["pod-template-hash"]  # Or the ReplicaSet adopts the copy, and deletes it.
    await client.create(resources.PODS, copy_of(pod))
    assert (await tenant.running("copy"))["spec"]["nodeSelector"] == {"team": "a", "pool": "other"}
