"""What a Service, a NetworkPolicy or an Ingress becomes in a target."""

import pytest

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.controller.remote import delegate
from podgate.controller.remote.follow.network import left_behind, translate
from podgate.controller.remote.follow.network.kinds import Key, Original
from podgate.core import selectors
from tests import builders
from tests.network_builders import backend, ingress, policy, rule, service

ORIGIN = "0123456789abcdef"
NAME = "kubernetes.io/metadata.name"
OURS = {names.ORIGIN_LABEL: ORIGIN, names.SOURCE_NAMESPACE_LABEL: "shop"}
MAPPING = {"shop": "guests", "blog": "guests", "edge": "nginx"}


def to(**spec):
    spec = TargetClusterSpec.model_validate({"follow": ["Services"], "namespaces": MAPPING, **spec})
    senders = {name: {NAME: name, "team": team} for name, team in (("shop", "a"), ("blog", "b"), ("pay", "a"))}
    return translate.Destination(
        "east", ORIGIN, spec, senders, {name: {NAME: name} for name in ("kube-system", "edge")}
    )


def original(body):
    return Original.of(body["kind"], body | {"metadata": body["metadata"] | {"namespace": "shop"}})


def delegate_of(namespace, origin=ORIGIN, **labels):
    """The namespace and labels that a pod at home gets in the target."""
    source = builders.pod(namespace=namespace, labels=labels)
    source["metadata"]["uid"] = "1"
    there = MAPPING.get(namespace, namespace)
    return there, delegate.build(source, to().spec, origin, "p", there)["metadata"]["labels"]


SELECTION = {
    "a Service with the pod's labels": (service(), True),
    "a Service with another label": (service(selector={"app": "web", "tier": "x"}), False),
    "a Service with no selector": (service(selector=None), False),
    "an ExternalName, whose selector is ignored": (service(type="ExternalName"), False),
    "a policy with an empty selector": (policy(), True),
    "a policy for other pods": (policy(podSelector={"matchLabels": {"app": "db"}}), False),
}


@pytest.mark.parametrize(("body", "expected"), SELECTION.values(), ids=SELECTION)
def test_what_selects_a_pod(body, expected):
    assert original(body).selects({"app": "web"}) == expected


BALANCER = {
    "type": "LoadBalancer",
    "ports": [{"port": 80, "nodePort": 30080}],
    "clusterIP": "10.0.0.9",
    "clusterIPs": ["10.0.0.9"],
    "ipFamilies": ["IPv6"],
    "ipFamilyPolicy": "SingleStack",
    "externalIPs": ["192.0.2.1"],
    "loadBalancerIP": "192.0.2.2",
    "healthCheckNodePort": 30081,
    "externalTrafficPolicy": "Local",
    "allocateLoadBalancerNodePorts": True,
    "loadBalancerSourceRanges": ["192.0.2.0/24"],
    "fieldOfTheFuture": True,
}
KEPT = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "loadBalancerSourceRanges": ["192.0.2.0/24"]}
TYPES = {
    "nothing is allowed": ("LoadBalancer", [], {"type": "ClusterIP"}),
    "only node ports are": ("LoadBalancer", ["NodePort"], {"type": "ClusterIP"}),
    "only load balancers are": ("LoadBalancer", ["LoadBalancer"], KEPT | {"allocateLoadBalancerNodePorts": False}),
    "both are": ("LoadBalancer", ["LoadBalancer", "NodePort"], KEPT | {"allocateLoadBalancerNodePorts": True}),
    "a node port that is not": ("NodePort", ["LoadBalancer"], {"type": "ClusterIP"}),
    "a node port that is": ("NodePort", ["NodePort"], {"type": "NodePort", "externalTrafficPolicy": "Local"}),
}


@pytest.mark.parametrize(("kind", "allowed", "expected"), TYPES.values(), ids=TYPES)
def test_a_service_is_exposed_only_as_far_as_is_allowed(kind, allowed, expected):
    annotations = {"example.com/expose": "1", "service.kubernetes.io/topology-mode": "Auto", names.LAST_APPLIED: "{}"}
    body = service(annotations=annotations, **BALANCER | {"type": kind})
    made = translate.service(original(body), to(allowedServiceTypes=allowed))
    assert made["spec"] == {"selector": {"app": "web", **OURS}, "ports": [{"port": 80}], **expected}
    kept = annotations.keys() & made["metadata"]["annotations"]
    assert kept == {"service.kubernetes.io/topology-mode", *(["example.com/expose"] * (expected["type"] == kind))}


def test_a_selector_on_the_template_hash_matches_the_delegate():
    labels = {"app": "web", "pod-template-hash": "5d8f"}
    _, there = delegate_of("shop", **labels)
    assert selectors.has_all(translate.service(original(service(selector=labels)), to())["spec"]["selector"], there)
    for operator, expected in (("In", True), ("NotIn", False)):
        selector = {"matchExpressions": [{"key": "pod-template-hash", "operator": operator, "values": ["5d8f"]}]}
        made = translate.policy(original(policy(podSelector=selector)), to())
        assert selectors.matches(made["spec"]["podSelector"], there) == expected


def test_of_podgates_own_labels_only_the_cluster_can_be_selected_by():
    made = translate.service(original(service(selector={names.CLUSTER_LABEL: "east"})), to())
    assert made["spec"]["selector"] == OURS
    with pytest.raises(delegate.Refused, match=f"selects by the label {names.GROUP_LABEL}"):
        translate.policy(original(policy(podSelector={"matchLabels": {names.GROUP_LABEL: "g"}})), to())


PODS = {
    "shop's web": delegate_of("shop", app="web"),
    "shop's db": delegate_of("shop", app="db"),
    "blog's web": delegate_of("blog", app="web"),
    "pay's web": delegate_of("pay", app="web"),
    "another home's web": delegate_of("shop", "another-home", app="web"),
    "the target's web": ("guests", {"app": "web"}),
    "the target's pay": ("pay", {"app": "web"}),
    "the target's DNS": ("kube-system", {"k8s-app": "kube-dns"}),
    "the target's proxy": ("nginx", {}),
}
WEB, DNS = {"matchLabels": {"app": "web"}}, {"matchLabels": {"k8s-app": "kube-dns"}}
PEERS = {
    "its own namespace": ({"podSelector": {}}, {"shop's web", "shop's db"}),
    "some pods of it": ({"podSelector": WEB}, {"shop's web"}),
    "a namespace by its name at home": ({"namespaceSelector": {"matchLabels": {NAME: "blog"}}}, {"blog's web"}),
    "namespaces by their labels at home": (
        {"namespaceSelector": {"matchLabels": {"team": "a"}}, "podSelector": WEB},
        {"shop's web", "pay's web"},
    ),
    "DNS": ({"namespaceSelector": {"matchLabels": {NAME: "kube-system"}}, "podSelector": DNS}, {"the target's DNS"}),
    "DNS in any namespace": ({"namespaceSelector": {}, "podSelector": DNS}, {"the target's DNS"}),
    "a namespace that the admin mapped": (
        {"namespaceSelector": {"matchLabels": {NAME: "edge"}}},
        {"the target's proxy"},
    ),
    "a name that only the target has": ({"namespaceSelector": {"matchLabels": {NAME: "guests"}}}, set()),
    "a label that stays at home": (
        {"podSelector": {"matchExpressions": [{"key": names.CLASS_LABEL, "operator": "DoesNotExist"}]}},
        set(),
    ),
}


@pytest.mark.parametrize(("direction", "field"), [("ingress", "from"), ("egress", "to")])
@pytest.mark.parametrize(("peer", "expected"), PEERS.values(), ids=PEERS)
def test_whom_a_policys_peer_stands_for(direction, field, peer, expected):
    spec = translate.policy(original(policy(**{direction: [{field: [peer]}]})), to())["spec"]

    def allows(rule, namespace, labels):
        return not rule.get(field) or any(
            selectors.matches(each.get("namespaceSelector", {"matchLabels": {NAME: "guests"}}), {NAME: namespace})
            and selectors.matches(each.get("podSelector", {}), labels)
            for each in rule[field]
        )

    assert {
        name for name, pod in PODS.items() if any(allows(each, *pod) for each in spec.get(direction, ()))
    } == expected


def test_an_empty_pod_selector_takes_in_only_its_namespaces_delegates_and_open_rules_stay():
    rules = [{}, {"ports": [{"port": 80}], "from": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}]
    spec = translate.policy(original(policy(ingress=rules)), to())["spec"]
    selected = {name for name, (_, labels) in PODS.items() if selectors.matches(spec["podSelector"], labels)}
    assert (selected, spec["ingress"], spec["policyTypes"]) == ({"shop's web", "shop's db"}, rules, ["Ingress"])


def test_an_ingress_keeps_only_the_backends_and_keys_that_are_of_use_there():
    bucket = {"path": "/b", "backend": {"resource": {"kind": "Bucket", "name": "web"}}}
    home = original(
        ingress(
            annotations={"cert-manager.io/issuer": "x", "example.com/auth": "on"},
            ingressClassName="internal",
            defaultBackend=backend("admin"),
            rules=[rule("a.test", "web", "admin"), rule("b.test", "admin"), {"http": {"paths": [bucket]}}],
            tls=[{"hosts": ["a.test"], "secretName": "a"}, {"hosts": ["b.test"], "secretName": "b"}],
        )
    )
    made = translate.ingress(home, to(), {Key("Service", "web")})
    ((there, name),) = translate.secrets(home, made, to()).items()
    tls = [{"hosts": ["a.test"], "secretName": there}]
    assert made["spec"] == {"ingressClassName": "internal", "rules": [rule("a.test", "web")], "tls": tls}
    assert name == "a" != there
    assert home.annotations.keys() & made["metadata"]["annotations"] == {"example.com/auth"}


def test_a_warning_about_many_objects_keeps_its_fix():
    why = left_behind.not_followed("Service", "east")
    assert left_behind.message("east", {Key("Service", f"s{number}"): why for number in range(7)}) == (
        "Service s0, Service s1, Service s2, Service s3, Service s4 and 2 more did not follow the pod to east: "
        "add Services to spec.follow of TargetCluster east"
    )
