"""The objects that `podgate join` writes: an account in the target, and its kubeconfig and TargetCluster at home.

`origin` is the UID of home's kube-system. It names the account, so that several clusters can join one target.
"""

import base64
import secrets
from collections.abc import Sequence

import yaml

from podgate.api import names
from podgate.api.raw import Json, Labels
from podgate.cli.join import rights
from podgate.kube import resources
from podgate.kube.resources import Resource

TOKEN_TYPE = "kubernetes.io/service-account-token"

_RBAC = "rbac.authorization.k8s.io"


def account_name(origin: str) -> str:
    """The name of the service account. The names of its roles and tokens begin with it."""
    return f"podgate-{origin}"


def role_names(origin: str) -> tuple[str, str]:
    """The names of the role that holds everywhere, and of the one for the namespaces in which pods may run."""
    return f"{account_name(origin)}-observe", f"{account_name(origin)}-run"


def new_token_name(origin: str) -> str:
    """Return a name that no token has had. A Secret of an old name would get the old token again."""
    return f"{account_name(origin)}-{secrets.token_hex(4)}"


def token_secret(origin: str, name: str) -> Json:
    """The Secret that the target's controller-manager fills with a long-lived token."""
    secret = _object(resources.SECRETS, origin, name, names.REMOTE_NAMESPACE)
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": account_name(origin)}
    return secret | {"type": TOKEN_TYPE}


def account(
    origin: str, namespaces: Sequence[str] = (), grants: rights.Grants = rights.BASIC, token_name: str | None = None
) -> list[Json]:
    """What the target needs, in the order to apply it. The account may write only in `namespaces`, if any are given."""
    name, home = account_name(origin), names.REMOTE_NAMESPACE
    observe, run = role_names(origin)

    def binding(role: str, namespace: str | None = None) -> Json:
        return _object(
            resources.ROLE_BINDINGS if namespace else resources.CLUSTER_ROLE_BINDINGS, origin, role, namespace
        ) | {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": home}],
        }

    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}},
        _object(resources.SERVICE_ACCOUNTS, origin, name, home) | {"automountServiceAccountToken": False},
        token_secret(origin, token_name or name),
        _object(resources.CLUSTER_ROLES, origin, observe) | {"rules": rights.everywhere(grants)},
        _object(resources.CLUSTER_ROLES, origin, run) | {"rules": rights.in_namespaces(grants)},
        binding(observe),
        *([binding(run, namespace) for namespace in namespaces] or [binding(run)]),
    ]


def kubeconfig(
    server: str, authority: bytes, token: str, server_name: str | None = None, proxy_url: str | None = None
) -> str:
    """A kubeconfig that names no file. With no `authority`, the server's certificate must be publicly trusted."""
    cluster = {
        "server": server,
        "certificate-authority-data": _encoded(authority),
        "tls-server-name": server_name,
        "proxy-url": proxy_url,
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "target", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "podgate", "user": {"token": token}}],
        "contexts": [{"name": "target", "context": {"cluster": "target", "user": "podgate"}}],
        "current-context": "target",
    }
    return yaml.safe_dump(config)


def parsed(config: str | None) -> Json:
    """Parse a stored kubeconfig. One that is missing, or that an edit has broken, is empty."""
    try:
        found = yaml.safe_load(config or "")
    except yaml.YAMLError:
        return {}
    return found if isinstance(found, dict) else {}


def secret_name(cluster: str) -> str:
    return f"kubeconfig-{cluster}"


def kubeconfig_secret(cluster: str, origin: str, config: str, owner: Json | None = None) -> Json:
    """The Secret at home. It goes away with its `owner`, the TargetCluster."""
    secret = _object(resources.SECRETS, origin, secret_name(cluster), names.NAMESPACE)
    if owner:
        kind = {"apiVersion": names.API_VERSION, "kind": resources.TARGET_CLUSTERS.kind}
        secret["metadata"]["ownerReferences"] = [{**kind, "name": cluster, "uid": owner["metadata"]["uid"]}]
    return secret | {"data": {"kubeconfig": _encoded(config.encode())}}


def target_cluster(name: str, cluster_id: str, labels: Labels, namespace_selector: Json | None) -> Json:
    spec: Json = {"kubeconfigSecretRef": {"name": secret_name(name)}, "clusterID": cluster_id}
    if namespace_selector is not None:
        spec["namespaceSelector"] = namespace_selector
    return {
        "apiVersion": names.API_VERSION,
        "kind": resources.TARGET_CLUSTERS.kind,
        "metadata": {"name": name, "labels": dict(labels)},
        "spec": spec,
    }


def _object(resource: Resource, origin: str, name: str, namespace: str | None = None) -> Json:
    metadata = {"name": name, "labels": {names.JOINED_LABEL: origin}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
