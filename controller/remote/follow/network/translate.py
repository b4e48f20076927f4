"""Builds what a Service, a NetworkPolicy or an Ingress becomes in a target.

Only listed fields of a spec go there, so that a new field of Kubernetes' cannot reach beyond what the admin granted.
Each selector is narrowed to the delegates of one namespace at home, so it never selects the target's own pods.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.api.raw import Json, Labels, dig
from podgate.controller.remote import delegate
from podgate.controller.remote.follow.network.kinds import INGRESS, POLICY, SERVICE, Key, Original
from podgate.core import selectors

_NAME_LABEL = "kubernetes.io/metadata.name"
_OWN_KEYS = f"{names.GROUP}/own-keys"
"""The labels and annotations that came from home, as against those that the target's controllers add."""

_ANY_SERVICE = (
    "internalTrafficPolicy",
    "publishNotReadyAddresses",
    "sessionAffinity",
    "sessionAffinityConfig",
    "trafficDistribution",
)
_BALANCER = ("allocateLoadBalancerNodePorts", "loadBalancerClass", "loadBalancerSourceRanges")
_SERVICE_FIELDS = {
    "ClusterIP": _ANY_SERVICE,
    "NodePort": (*_ANY_SERVICE, "externalTrafficPolicy"),
    "LoadBalancer": (*_ANY_SERVICE, "externalTrafficPolicy", *_BALANCER),
}
_OUR_FIELDS = {
    SERVICE: {"type", "selector", "ports", *_SERVICE_FIELDS["LoadBalancer"]} - {"loadBalancerClass"},
    POLICY: {"podSelector", "policyTypes", "ingress", "egress"},
    INGRESS: {"defaultBackend", "rules", "tls"},
}
"""The fields that go from a copy when they go from its original. Not a class, which the target may fill in."""
_ROUTING_ANNOTATIONS = "service.kubernetes.io/"
_ISSUER_ANNOTATIONS = ("cert-manager.io/", "acme.cert-manager.io/", "kubernetes.io/tls-acme")


class Destination(NamedTuple):
    """A target, and the labels of the namespaces at home that stand for something in it."""

    cluster: str
    origin: str
    spec: TargetClusterSpec
    senders: Mapping[str, Labels]
    """The namespaces that may send pods there. In a policy's peer, one stands for its delegates."""
    counterparts: Mapping[str, Labels]
    """The namespaces that stand for the target's own pods, such as kube-system for its DNS."""


def service(original: Original, to: Destination) -> Json:
    """Raises `Refused`."""
    home, allowed = original.spec, to.spec.allowed_service_types or ()
    kind = home["type"] if home.get("type") in allowed else "ClusterIP"
    selector = _pods({"matchLabels": home["selector"]}, to, [original.namespace])["matchLabels"]
    spec = {"type": kind, "selector": selector, **_pick(home, _SERVICE_FIELDS[kind])}
    spec |= _present(ports=_without_node_ports(home), clusterIP=_is_headless(home) and "None")
    if kind == "LoadBalancer" and "NodePort" not in allowed:
        spec["allocateLoadBalancerNodePorts"] = False
    # Annotations are what keeps a load balancer private. On any other Service they could expose it behind our back.
    prefix = _ROUTING_ANNOTATIONS if kind == "ClusterIP" else ""
    return _manifest(original, {k: v for k, v in original.annotations.items() if k.startswith(prefix)}, spec)


def policy(original: Original, to: Destination) -> Json:
    """Raises `Refused`."""
    home = original.spec
    spec = {"podSelector": _pods(home.get("podSelector") or {}, to, [original.namespace])}
    for direction, field in (("ingress", "from"), ("egress", "to")):
        rules = []
        for rule in home.get(direction) or ():
            peers = [each for peer in rule.get(field) or () for each in _peers(peer, original.namespace, to)]
            if peers or not rule.get(field):  # A rule that lost its last peer would allow everyone.
                rules.append(_present(ports=rule.get("ports"), **{field: peers}))
        spec |= _present(**{direction: rules})
    return _manifest(original, original.annotations, spec | _pick(home, ["policyTypes"]))


def ingress(original: Original, to: Destination, services: Collection[Key]) -> Json:
    """Keep only the backends among `services`. Any other name would lead to a Service of the target's own."""
    home = original.spec

    def is_there(backend: Json | None) -> bool:
        return Key(SERVICE, dig(backend, "service", "name")) in services

    default = home["defaultBackend"] if is_there(home.get("defaultBackend")) else None
    rules = []
    for rule in home.get("rules") or ():
        paths = [path for path in dig(rule, "http", "paths") or () if is_there(path["backend"])]
        if paths or (default and rule.get("host") and not rule.get("http")):
            rules.append(_present(host=rule.get("host"), http=_present(paths=paths)))
    tls = [
        _present(hosts=each.get("hosts"), secretName=name and secret_name(name, original.namespace, to))
        for each in _tls_in_use(home, rules, default)
        for name in [each.get("secretName")]
    ]
    # The certificate is issued at home. An issuer in the target would overwrite its copy.
    annotations = {k: v for k, v in original.annotations.items() if not k.startswith(_ISSUER_ANNOTATIONS)}
    spec = _present(defaultBackend=default, rules=rules, tls=tls) | _pick(home, ["ingressClassName"])
    return _manifest(original, annotations, spec)


def secrets(original: Original, copy: Json, to: Destination) -> dict[str, str]:
    """Return the TLS Secrets that an Ingress's copy needs: each one's name in the target, and at home."""
    needed = {each.get("secretName") for each in copy["spec"].get("tls", ())}
    at_home = (each["secretName"] for each in original.spec.get("tls") or () if each.get("secretName"))
    return {there: name for name in at_home if (there := secret_name(name, original.namespace, to)) in needed}


def secret_name(name: str, namespace: str, to: Destination) -> str:
    digest = hashlib.sha256(f"{to.origin}/{namespace}/{name}".encode()).hexdigest()[:16]
    return f"{name[:230].rstrip('.-')}-tls-{digest}"


def changes(kind: str, found: Json, wanted: Json) -> list[Json] | None:
    """Return the JSON patch that makes a copy as wanted, or None if only a new object can be.

    What the target has assigned or added stays.
    """
    spec = found["spec"]
    if kind == SERVICE:
        if _differs_for_good(spec, wanted["spec"]):
            return None
        spec = spec | _present(ports=_without_node_ports(spec))  # The API server keeps those that it still needs.
    kept = {field: value for field, value in spec.items() if field not in _OUR_FIELDS[kind]}
    patch = [] if kept | wanted["spec"] == spec else [{"op": "add", "path": "/spec", "value": kept | wanted["spec"]}]
    ours = (dig(found, "metadata", "annotations", _OWN_KEYS) or "").split(",")
    for section in ("labels", "annotations"):
        entries = found["metadata"].get(section) or {}
        merged = {key: value for key, value in entries.items() if key not in ours} | wanted["metadata"][section]
        if merged != entries:
            patch.append({"op": "add", "path": f"/metadata/{section}", "value": merged})
    return patch


def _differs_for_good(found: Json, wanted: Json) -> bool:
    """Whether two Services' specs differ in an immutable field."""
    both_balance = found.get("type") == wanted["type"] == "LoadBalancer"
    other_class = wanted.get("loadBalancerClass") not in (None, found.get("loadBalancerClass"))
    return _is_headless(found) != _is_headless(wanted) or (both_balance and other_class)


def _manifest(original: Original, annotations: Labels, spec: Json) -> Json:
    labels, annotations = (
        {key: value for key, value in entries.items() if delegate.carries(key)}
        for entries in (original.labels, annotations)
    )
    annotations[_OWN_KEYS] = ",".join(sorted({*labels, *annotations}))
    return {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}


def _pods(selector: Json, to: Destination, namespaces: list[str]) -> Json:
    """Translate a selector of the pods in some namespaces at home into one of their delegates. Raises `Refused`."""
    for each in selectors.requirements(selector):
        is_true_of_all = each["key"] == names.CLUSTER_LABEL and selectors.meets(each, {each["key"]: to.cluster})
        if not (delegate.carries(each["key"]) or is_true_of_all):
            raise delegate.Refused(f"it selects by the label {each['key']}, which no delegate has; select by another")
    labels = {
        key: delegate.label_value(key, value, to.origin)
        for key, value in (selector.get("matchLabels") or {}).items()
        if delegate.carries(key)
    }
    expressions = [
        each | _present(values=[delegate.label_value(each["key"], one, to.origin) for one in each.get("values") or ()])
        for each in selector.get("matchExpressions") or ()
        if delegate.carries(each["key"])
    ]
    labels[names.ORIGIN_LABEL] = to.origin
    if len(namespaces) == 1:
        labels[names.SOURCE_NAMESPACE_LABEL] = namespaces[0]
    else:
        expressions.append(_one_of(names.SOURCE_NAMESPACE_LABEL, namespaces))
    return _present(matchLabels=labels, matchExpressions=expressions)


def _peers(peer: Json, namespace: str, to: Destination) -> Iterator[Json]:
    """Yield what one peer of a policy stands for. Namespaces are selected at home, and named in the target."""
    if "ipBlock" in peer:
        yield _pick(peer, ["ipBlock"])
        return
    senders, scope = [namespace], {}
    if (selector := peer.get("namespaceSelector")) is not None:
        senders, counterparts = (
            [name for name, labels in each.items() if selectors.matches(selector, labels)]
            for each in (to.senders, to.counterparts)
        )
        scope = _namespaces(senders, to)
        if counterparts:
            yield _namespaces(counterparts, to) | _pick(peer, ["podSelector"])
    try:
        if senders:
            yield scope | {"podSelector": _pods(peer.get("podSelector") or {}, to, senders)}
    except delegate.Refused:  # To allow less is safe.
        return


def _namespaces(at_home: list[str], to: Destination) -> Json:
    there = [delegate.namespace_for(name, to.spec) for name in at_home]
    return {"namespaceSelector": {"matchExpressions": [_one_of(_NAME_LABEL, there)]}}


def _tls_in_use(home: Json, rules: list[Json], default: Json | None) -> Iterator[Json]:
    """Yield an Ingress's TLS entries, less those for hosts that are not served there, whose keys need not leave."""
    served = {rule.get("host") for rule in rules}
    dropped = {rule.get("host") for rule in home.get("rules") or ()} - served
    for each in home.get("tls") or ():
        if default or None in served or not each.get("hosts") or not dropped.issuperset(each["hosts"]):
            yield each


def _one_of(key: str, values: list[str]) -> Json:
    return {"key": key, "operator": "In", "values": sorted(set(values))}


def _is_headless(spec: Json) -> bool:
    return spec.get("clusterIP") == "None"


def _without_node_ports(spec: Json) -> list[Json]:
    return [{field: value for field, value in port.items() if field != "nodePort"} for port in spec.get("ports") or ()]


def _pick(holder: Json, fields: Collection[str]) -> Json:
    return {field: holder[field] for field in fields if field in holder}


def _present(**fields: object) -> Json:
    """Return the fields that are not empty, as the API server would store them."""
    return {field: value for field, value in fields.items() if value}
