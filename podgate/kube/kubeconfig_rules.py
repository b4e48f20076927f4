"""What kubectl makes of one cluster and one user: what it refuses, and which of several credentials it sends.

The `kubernetes` package chooses by other rules, so it is handed only the fields that kubectl would use.
"""

import contextlib
from pathlib import Path
from urllib.parse import urlsplit

from yarl import URL

from podgate.api.raw import Json
from podgate.kube import exec_plugin
from podgate.kube.errors import ConfigError
from podgate.kube.kubeconfig import Cluster, User
from podgate.kube.login import header_value


def server(cluster: Cluster) -> str:
    """The address to which a request's path is added. Without a scheme it is plain HTTP."""
    with contextlib.suppress(ValueError):
        url = urlsplit(cluster.server if "://" in cluster.server else f"http://{cluster.server}")
        if url.scheme in ("http", "https") and URL(url.geturl()).host and url.port != 0:
            return f"{url.scheme}://{url.netloc}{url.path}".rstrip("/")
    raise ConfigError("its cluster's server must be a URL, such as https://example.com:6443")


def check(cluster: Cluster, user: User) -> None:
    authority = cluster.certificate_authority or cluster.certificate_authority_data
    certificate = user.client_certificate or user.client_certificate_data
    clashes = {
        "certificate-authority and its -data": cluster.certificate_authority and cluster.certificate_authority_data,
        "a certificate authority and insecure-skip-tls-verify": authority and cluster.insecure_skip_tls_verify,
        "client-certificate and its -data": user.client_certificate and user.client_certificate_data,
        "client-key and its -data": certificate and user.client_key and user.client_key_data,
        "a token and a username or password": (user.token and user.password)
        or ((user.token or user.token_file) and user.username),
        "exec and auth-provider": user.exec and user.auth_provider,
    }
    for fields, clash in clashes.items():
        if clash:
            raise ConfigError(f"it has both {fields}; remove one")
    if certificate and not (user.client_key or user.client_key_data):
        raise ConfigError("its user has a client certificate and no key; add client-key or client-key-data")
    if user.auth_provider and user.auth_provider.name != "oidc":
        raise ConfigError("its user has an auth-provider that kubectl has dropped; use your cloud's exec plugin")
    if user.exec:
        exec_plugin.check(user.exec)
    if not (has_own_credential(user) or user.exec or user.auth_provider):
        raise ConfigError("its user has no credentials; give it a token, a client certificate or an exec plugin")


def has_own_credential(user: User) -> bool:
    """Whether it has a credential of a kind that keeps its exec plugin from being run."""
    return any((user.token, user.token_file, user.username, user.client_certificate, user.client_certificate_data))


def for_library(cluster: Cluster, user: User) -> Json:
    """A kubeconfig of one context. It has no token, plugin or auth-provider, which the package would get wrong."""
    fields: Json = {}
    if user.client_certificate or user.client_certificate_data:
        files = {"client_certificate", "client_certificate_data", "client_key", "client_key_data"}
        fields = user.model_dump(by_alias=True, exclude_defaults=True, include=files)
    if user.username:
        fields |= {"username": user.username, "password": user.password}
    address = cluster.model_dump(by_alias=True, exclude_defaults=True) | {"server": server(cluster)}
    return {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": address}],
        "users": [{"name": "only", "user": fields}],
    }


def token(user: User) -> str:
    """Read the user's token. The file comes first, since it is what gets renewed; `token` stands in for it."""
    if user.token_file:
        try:
            if found := Path(user.token_file).read_bytes().decode().strip():
                return header_value(found, f"tokenFile {user.token_file}")
            cause = "is empty"
        except OSError as error:
            cause = f"cannot be read: {error.strerror}"
        except ValueError:
            cause = "is not text; save it as UTF-8"
        if not user.token:
            raise ConfigError(f"tokenFile {user.token_file} {cause}")
    return header_value(user.token, "token")
