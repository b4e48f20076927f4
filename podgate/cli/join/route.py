"""How the controller is to reach a target: as the admin's context does, unless the flags say otherwise."""

from dataclasses import dataclass, field

from podgate.api.raw import dig
from podgate.cli.join import objects
from podgate.kube import proxies
from podgate.kube.credentials import Credentials


@dataclass(frozen=True)
class Route:
    server_name: str | None
    proxy_url: str | None = field(repr=False)
    notes: list[str]
    """A line for each thing that the admin may not expect."""


@dataclass(frozen=True)
class Address:
    """The flags --server, --tls-server-name and --proxy-url, or those fields of a kubeconfig."""

    server: str | None = None
    server_name: str | None = None
    proxy_url: str | None = field(default=None, repr=False)

    def over(self, stored: "Address") -> "Address":
        """Return the flags that keep `stored`, but for those that are given."""
        if stored.server is None:
            return self
        return Address(
            self.server or stored.server,
            (stored.server_name or "") if self.server_name is None else self.server_name,
            (stored.proxy_url or "") if self.proxy_url is None else self.proxy_url,
        )


def stored_in(kubeconfig: str | None) -> Address:
    clusters = objects.parsed(kubeconfig).get("clusters")
    first = clusters[0] if isinstance(clusters, list) and clusters else None
    found = (dig(first, "cluster", key) for key in ("server", "tls-server-name", "proxy-url"))
    return Address(*(str(value) if value else None for value in found))


def choose(admin: Credentials, server: str, server_name: str | None = None, proxy_url: str | None = None) -> Route:
    """Choose the TLS server name and the proxy for reaching `server`.

    `server_name` and `proxy_url` are the flags, where an empty string means none. The context's values apply only if
    `server` is its own address.
    """
    notes = []

    def pick(name: str, flag: str | None, inherited: str | None) -> str | None:
        if flag is None and inherited and server != admin.server:
            notes.append(
                f"The context's {name} is left out, as --server is another address; to set one, give --{name}."
            )
            return None
        return inherited if flag is None else flag or None

    route = Route(
        pick("tls-server-name", server_name, admin.server_name), pick("proxy-url", proxy_url, admin.proxy), notes
    )
    if route.proxy_url and (proxy := proxies.choose(server, route.proxy_url)):
        password = ", whose password is stored with the kubeconfig" if proxy.password else ""
        notes.append(
            f"podgate will use the proxy {proxy.origin()}{password}; for none, join again with --proxy-url ''."
        )
    elif proxy_url is None and not admin.proxy and proxies.choose(admin.server, None):
        notes.append("Your $HTTPS_PROXY is not stored; if podgate needs a proxy too, join again with --proxy-url.")
    return route
