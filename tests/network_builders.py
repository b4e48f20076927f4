"""Small Services, NetworkPolicies and Ingresses. Further keywords are fields of the spec."""

from tests.builders import metadata

_NETWORKING = "networking.k8s.io/v1"


def service(name="web", namespace=None, *, labels=None, annotations=None, **spec):
    """By default it selects the app of its own name."""
    spec = {"selector": {"app": name}, "ports": [{"name": "http", "port": 80}], **spec}
    return _object("v1", "Service", metadata(name, namespace, labels, annotations), spec)


def policy(name="closed", namespace=None, **spec):
    """By default it selects every pod, and lets nothing in."""
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], **spec}
    return _object(_NETWORKING, "NetworkPolicy", metadata(name, namespace), spec)


def ingress(name="site", namespace=None, *, annotations=None, **spec):
    return _object(_NETWORKING, "Ingress", metadata(name, namespace, None, annotations), spec)


def rule(host, *services):
    """A rule with the path /NAME for each Service."""
    paths = [{"path": f"/{name}", "pathType": "Prefix", "backend": backend(name)} for name in services]
    return {"host": host, "http": {"paths": paths}}


def backend(name):
    return {"service": {"name": name, "port": {"number": 80}}}


def _object(api_version, kind, metadata, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
