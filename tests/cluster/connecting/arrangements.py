"""Ways to lay out kubeconfig files, variables and flags. `${NAME}` stands for an address or a key of the test's."""

import json
from dataclasses import dataclass, field

import yaml

from tests.witness import SERVER_NAME

V1, BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
CA = {"certificate-authority-data": "${ROOT}"}
CERTIFICATE = {"client-certificate-data": "${CERTIFICATE}", "client-key-data": "${KEY}"}


@dataclass
class Arrangement:
    files: dict
    """The text or the YAML of each file, by its path in the home directory. Commands run in `work/` there."""
    env: dict = field(default_factory=dict)
    flags: tuple = ()
    error: str | None = None
    """What podgate must say, if this cannot work."""
    encoding: str = "utf-8"


def config(name="staging", cluster=None, user=None, context=None, **top):
    """A kubeconfig whose cluster, user and context are all called `name`. A field that is None is left out."""
    cluster = {"server": f"${{{name.upper()}}}", **CA, **(cluster or {})}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {key: value for key, value in cluster.items() if value is not None}}],
        "users": [{"name": name, "user": {"token": name} if user is None else user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **(context or {})}}],
    } | {key.replace("_", "-"): value for key, value in top.items()}


def one(cluster=None, user=None, *flags, beside=None, env=None, error=None, **fields):
    """Only the default file, and what is `beside` it."""
    files = {"config": config(cluster=cluster, user=user, **fields), **(beside or {})}
    return Arrangement({f".kube/{name}": body for name, body in files.items()}, env or {}, flags, error)


def listed(*bodies, flags=(), beside=None, error=None):
    """Files `0/config`, `1/config` and so on, in $KUBECONFIG. One that is None is missing."""
    files = {f"{number}/config": body for number, body in enumerate(bodies)}
    env = {"KUBECONFIG": ":".join(f"../{path}" for path in files)}
    return Arrangement(
        {path: body for path, body in files.items() if body is not None} | (beside or {}), env, flags, error
    )


def saved(text, encoding="utf-8", error=None):
    return Arrangement({".kube/config": text}, error=error, encoding=encoding)


def script(status=None, then="", **top):
    """A plugin that notes what it was told, and prints an ExecCredential."""
    output = {"apiVersion": V1, "kind": "ExecCredential", "status": status or {"token": "plugin"}} | top
    output = json.dumps({key: value for key, value in output.items() if value is not None})
    return f"""#!/bin/sh
printf '%s' "$KUBERNETES_EXEC_INFO" >"$HOME/told"
printf '%s|' "$@" "$WORD" "$(pwd)" >"$HOME/given"
printf '%s' '{output}'
{then}
"""


def plugin(**fields):
    return {"exec": {"apiVersion": V1, "command": "./login", "interactiveMode": "Never", **fields}}


def by_plugin(text=None, cluster=None, user=None, error=None, **fields):
    beside = {"login": text or script(), "ca.crt": "${ROOT_PEM}", "token": "file"}
    return one(cluster, plugin(**fields) | (user or {}), beside=beside, error=error)


def proxied(error=None, **env):
    """0.0.0.0 leads to this machine with no name to resolve, yet does not count as loopback."""
    return one({"server": "https://0.0.0.0:${PORT}", "tls-server-name": SERVER_NAME}, env=env, error=error)


STAGING, PROD = config(), config("prod")
TEXT = yaml.safe_dump(config(context={"namespace": "team"}))
BOTH = {"a": STAGING, "b": PROD}
CA_FILE = {"certificate-authority": "ca.crt", "certificate-authority-data": None}
CERTIFICATE_FILES = {"client-certificate": "pki/me.crt", "client-key": "pki/me.key"}
PKI = {"pki/me.crt": "${CERTIFICATE_PEM}", "pki/me.key": "${KEY_PEM}"}
AS = {"token": "t", "as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.io/a b%": ["1", "2"]}}
OIDC = {"idp-issuer-url": "${CLOSED}", "client-id": "kubectl", "id-token": "e30.eyJleHAiOjQxMDI0NDQ4MDB9.c2ln"}
URL_SAFE_TOKEN = "e30.eyJleHAiOjQxMDI0NDQ4MDAsIm5hbWUiOiI_Pz8-Pj4ifQ.c2ln"
EXTENSION = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": ["x"]}}]}
ISSUED = {"clientCertificateData": "${CERTIFICATE_JSON}", "clientKeyData": "${KEY_JSON}"}

FILES = {
    "the default file": one(),
    "the first current context wins": listed(STAGING, PROD),
    "an empty current context does not": listed(config(current_context=""), PROD, STAGING),
    "the first entry of a name wins whole": listed(
        config(user=CERTIFICATE), config(cluster={"server": "${PROD}"}, context={"namespace": "late"})
    ),
    "a context draws on other files": listed(config(context={"cluster": "prod"}), PROD),
    "empty and missing files": listed("", None, "# nothing yet\n", "\n", "{}", PROD),
    "null lists": listed({"clusters": None, "users": None, "contexts": None, "preferences": {}}, PROD),
    "a null item in a list": listed(STAGING | {"users": [None, *STAGING["users"]]}),
    "empty items in the variable": Arrangement(BOTH, {"KUBECONFIG": ":../b::../a:../b:"}),
    "an empty variable": one(env={"KUBECONFIG": ""}),
    "a tilde is not expanded": Arrangement(BOTH, {"KUBECONFIG": "~/a:../b"}),
    "the variable hides the default": one(env={"KUBECONFIG": "nosuch"}, error="there is no kubeconfig at nosuch"),
    "a directory in the list": Arrangement(BOTH, {"KUBECONFIG": "../a:."}, error="Is a directory"),
    "a broken later file": listed(STAGING, "clusters: [", error="1/config"),
    "a wrong type in an unused entry": listed(STAGING, config("prod", user={"token": 7}), error="users.0.user.token"),
    "a name twice in one file": listed(STAGING | {"users": STAGING["users"] * 2}, error="two users are named"),
    "another kind of file": listed(STAGING, {"apiVersion": "v1", "kind": "Pod"}, error="kind"),
    "no kind": listed({key: value for key, value in STAGING.items() if key not in ("kind", "apiVersion")}),
    "the flag hides the variable": Arrangement(BOTH, {"KUBECONFIG": "../a"}, ("--kubeconfig", "../b")),
    "the flag is not merged": Arrangement(
        BOTH, {"KUBECONFIG": "../a"}, ("--kubeconfig", "../b", "--context", "staging"), "no context 'staging'"
    ),
    "the flag is not a list": Arrangement(BOTH, {}, ("--kubeconfig", "../a:../b"), "there is no kubeconfig"),
    "a colon in the flag's path": Arrangement({"arn:aws": PROD}, {}, ("--kubeconfig", "../arn:aws")),
    "--context": listed(STAGING, config("prod", context={"namespace": "team"}), flags=("--context", "prod")),
    "empty flags": one(None, None, "--context=", "--kubeconfig=", "--namespace="),
    "--namespace": one(None, None, "-n", "flag", context={"namespace": "team"}),
    "no current context": one(current_context="", error="--context"),
    "a current context that is gone": listed(config(current_context="gone"), PROD, error="no context 'gone'"),
    "a cluster that is gone": one(context={"cluster": "gone"}, error="no cluster 'gone'"),
    "a user that is gone": one(context={"user": "gone"}, error="no user 'gone'"),
    "paths are relative to their own file": listed(
        config(user=CERTIFICATE_FILES, context={"cluster": "prod"}),
        config("prod", CA_FILE),
        beside={"1/ca.crt": "${ROOT_PEM}", **{f"0/{path}": text for path, text in PKI.items()}},
    ),
}
SAVED = {
    "a byte order mark": saved(TEXT, "utf-8-sig"),
    "CRLF": saved(TEXT.replace("\n", "\r\n")),
    "UTF-16": saved(TEXT.replace("\n", "\r\n"), "utf-16"),
    "UTF-16, big-endian": saved("\ufeff" + TEXT, "utf-16-be"),
    "UTF-16 with no mark": saved(TEXT, "utf-16-le", error="UTF-8"),
    "Latin-1": saved("# café\n" + TEXT, "latin-1", error="UTF-8"),
    "JSON": saved(json.dumps(STAGING)),
    "JSON with tabs and a mark": saved(json.dumps(STAGING, indent="\t"), "utf-8-sig"),
    "tabs at the ends of lines": saved(TEXT.replace("\n", "\t\n")),
    "a tab for an indent": saved(TEXT.replace("\n    ", "\n\t"), error="line 4"),
    "a second document": saved(f"---\n{TEXT}---\n{yaml.safe_dump(PROD)}"),
    "two files pasted together": saved(TEXT + yaml.safe_dump(PROD)),
    "a name like a date": saved(TEXT.replace(": staging", ": 2024-01-02")),
    "a name like a number": saved(TEXT.replace(": team", ": 123"), error="contexts.0.context.namespace"),
}
CLUSTERS = {
    "a path prefix": one({"server": "${STAGING}/k8s/clusters/c-1/?x=1"}),
    "a scheme in capitals": one({"server": "HTTPS://127.0.0.1:${PORT}"}),
    "plain HTTP gets no credentials": one({"server": "${PLAIN}"}, AS),
    "no scheme is plain HTTP": one({"server": "127.0.0.1:${PLAIN_PORT}"}, plugin(command="nosuch")),
    "no server": one({"server": None}, error="server"),
    "a port that is no number": one({"server": "https://127.0.0.1:port"}, error="server"),
    "tls-server-name": one({"server": "${NAMED}", "tls-server-name": SERVER_NAME}),
    "an empty tls-server-name": one({"tls-server-name": "", "proxy-url": ""}),
    "a certificate for another name": one({"server": "${NAMED}"}, error="mismatch"),
    "a certificate with only a CN": one({"server": "${NAMELESS}", "tls-server-name": SERVER_NAME}, error="mismatch"),
    "an intermediate CA": one({"server": "${CHAINED}", "certificate-authority-data": "${INTERMEDIATE}"}),
    "the root above it": one({"server": "${CHAINED}"}),
    "another CA": one({"certificate-authority-data": "${INTERMEDIATE}"}, error="certificate verify failed"),
    "no check": one({"certificate-authority-data": None, "insecure-skip-tls-verify": True}),
    "a CA and no check": one({"insecure-skip-tls-verify": True}, error="insecure-skip-tls-verify"),
    "no check, in quotes": one({"insecure-skip-tls-verify": "false"}, error="insecure-skip-tls-verify"),
    "a CA twice": one({"certificate-authority": "ca.crt"}, beside={"ca.crt": "${ROOT_PEM}"}, error="both"),
    "a CA's file, and empty data": one(CA_FILE | {"certificate-authority-data": ""}, beside={"ca.crt": "${ROOT_PEM}"}),
    "a CA's file that is gone": one(CA_FILE, error="ca.crt"),
    "data that is not base64": one({"certificate-authority-data": "${ROOT}!"}, error="base64"),
}
USERS = {
    "a certificate": one(None, CERTIFICATE),
    "a certificate and a token": one(None, CERTIFICATE | {"token": "t"}),
    "a certificate's data and a key's file": one(
        None, {"client-certificate-data": "${CERTIFICATE}", "client-key": "pki/me.key"}, beside=PKI
    ),
    "a certificate twice": one(None, CERTIFICATE | CERTIFICATE_FILES, beside=PKI, error="both"),
    "a certificate with no key": one(None, {"client-certificate-data": "${CERTIFICATE}"}, error="client-key"),
    "a key with no certificate": one(None, {"client-key": "gone", "token": "t"}),
    "tokenFile": one(None, {"tokenFile": "token"}, beside={"token": " file\r\n"}),
    "tokenFile beats token": one(None, {"token": "t", "tokenFile": "token"}, beside={"token": "file\n"}),
    "token stands in for a file that is gone": one(None, {"token": "t", "tokenFile": "gone"}),
    "a tokenFile that is gone": one(None, {"tokenFile": "gone"}, error="tokenFile"),
    "an empty tokenFile": one(None, {"tokenFile": "token"}, beside={"token": "\n"}, error="tokenFile"),
    "a token of two lines": one(None, {"token": "a\nb"}, error="token"),
    "a password": one(None, {"username": "änn", "password": "p:w"}),
    "a username alone": one(None, {"username": "ann"}),
    "a password and a token": one(None, {"username": "ann", "password": "pw", "token": "t"}, error="both"),
    "no credentials": one(None, {}, error="no credentials"),
    "OIDC": one(None, {"auth-provider": {"name": "oidc", "config": OIDC}}),
    "OIDC, with a token that needs URL-safe base64": one(
        None, {"auth-provider": {"name": "oidc", "config": OIDC | {"id-token": URL_SAFE_TOKEN}}}
    ),
    "a token beats OIDC": one(None, {"token": "t", "auth-provider": {"name": "oidc", "config": OIDC}}),
    "a removed auth-provider": one(None, {"auth-provider": {"name": "azure"}}, error="auth-provider"),
    "as": one(None, AS),
    "as, by a certificate": one(None, CERTIFICATE | {"as": "jörg"}),
    "groups of nobody": one(None, {"token": "t", "as-groups": ["a"]}, error="--as"),
    "--as": one(None, None, "--as", "bob", "--as-group", "x,y", "--as-group", "z", "--as-uid", "8"),
    "--as keeps the file's groups": one(None, AS, "--as", "bob"),
    "--as-group replaces them": one(None, AS, "--as-group", "z"),
    "--as-group alone": one(None, None, "--as-group", "z", error="--as"),
    "--as with two lines": one(None, None, "--as", "a\nb", error="control character"),
}
PLUGINS = {
    "a relative command": by_plugin(args=["a b", ""], env=[{"name": "WORD", "value": "w"}]),
    "a command on the PATH": one(
        None,
        plugin(command="plugin-under-test", env=[{"name": "PATH", "value": "/bin"}], args=None),
        beside={"bin/plugin-under-test": script()},
        env={"PATH": "${HOME}/.kube/bin:/bin"},
    ),
    "a bare command is not beside the file": by_plugin(command="ca.crt", error="not found"),
    "installHint": by_plugin(command="nosuch", installHint="get it\nfrom \x1bus", error="get it from"),
    "provideClusterInfo": by_plugin(
        cluster=CA_FILE | EXTENSION | {"tls-server-name": SERVER_NAME, "proxy-url": "http://${PROXY}"},
        provideClusterInfo=True,
    ),
    "provideClusterInfo, with little to tell": by_plugin(
        cluster={"certificate-authority-data": None, "insecure-skip-tls-verify": True}, provideClusterInfo=True
    ),
    "a plugin's certificate": by_plugin(script(ISSUED)),
    "its certificate and token": by_plugin(script(ISSUED | {"token": "t"}), user={"as": "ann"}),
    "its certificate with no key": by_plugin(script({"clientCertificateData": "x"}), error="clientKeyData"),
    "its broken certificate": by_plugin(script(dict.fromkeys(ISSUED, "x")), error="clientKeyData"),
    "its expired token": by_plugin(script({"token": "t", "expirationTimestamp": "2001-02-03T04:05:06.123456789Z"})),
    "its broken expiry": by_plugin(script({"token": "t", "expirationTimestamp": "soon"}), error="expirationTimestamp"),
    "it fails": by_plugin(script(then="exit 3"), error="exited with 3"),
    "it prints no token": by_plugin(script({"token": ""}), error="printed no ExecCredential"),
    "it prints something else": by_plugin("#!/bin/sh\necho hello", error="printed no ExecCredential"),
    "it prints another version": by_plugin(script(apiVersion=BETA), error="apiVersion"),
    "it prints no version": by_plugin(script(apiVersion=None), error="apiVersion"),
    "it prints no kind": by_plugin(script(kind=None)),
    "it prints another kind": by_plugin(script(kind="Pod"), error="printed no ExecCredential"),
    "v1beta1 needs no interactiveMode": by_plugin(script(apiVersion=BETA), apiVersion=BETA, interactiveMode=None),
    "v1 does": by_plugin(interactiveMode=None, error="interactiveMode"),
    "v1alpha1": by_plugin(apiVersion="client.authentication.k8s.io/v1alpha1", error="apiVersion"),
    "Always, with no terminal": by_plugin(interactiveMode="Always", error="terminal"),
    "a token beats it": by_plugin(user={"token": "t"}),
    "a tokenFile beats it": by_plugin(user={"tokenFile": "token"}),
    "a certificate beats it": by_plugin(user=CERTIFICATE),
    "a plugin and OIDC": by_plugin(user={"auth-provider": {"name": "oidc", "config": OIDC}}, error="both"),
}
PROXIES = {
    "proxy-url": one({"proxy-url": "http://ann:p%40ss@${PROXY}"}, env={"NO_PROXY": "*"}),
    "proxy-url beats the variable": one({"proxy-url": "http://${PROXY}"}, env={"HTTPS_PROXY": "${CLOSED}"}),
    "proxy-url with no scheme": one({"proxy-url": "${PROXY}"}, error="proxy-url"),
    "a proxy that is down": one({"proxy-url": "${CLOSED}"}, error="the proxy"),
    "HTTPS_PROXY": proxied(HTTPS_PROXY="http://${PROXY}", https_proxy="${CLOSED}"),
    "https_proxy, with no scheme": proxied(HTTPS_PROXY="", https_proxy="ann:pw@${PROXY}"),
    "other variables": proxied(HTTP_PROXY="${PROXY}", ALL_PROXY="${PROXY}"),
    "HTTP_PROXY": one({"server": "http://0.0.0.0:${PLAIN_PORT}"}, env={"HTTP_PROXY": "${PROXY}"}),
    "loopback is never proxied": one(env={"HTTPS_PROXY": "${PROXY}"}),
    "a SOCKS proxy that does not apply": proxied(HTTPS_PROXY="socks5://${PROXY}", no_proxy="*"),
    **{
        f"NO_PROXY={rule}": proxied(HTTPS_PROXY="${PROXY}", NO_PROXY=rule, no_proxy="*")
        for rule in ("a, 0.0.0.0", "0.0.0.0:${PORT}", "0.0.0.0:1", "0.1.2.3/8", "10.0.0.0/8", ".org", "a,*", "::/0")
    },
}
TABLE = FILES | SAVED | CLUSTERS | USERS | PLUGINS | PROXIES


def seeded(chance):
    """Up to four files that define the same few names in different ways, each with its own token and plugin."""
    bodies, beside = [], {}
    for number in range(chance.randint(1, 4)):
        beside |= {f"{number}/token": f"file-{number}\n", f"{number}/login": script({"token": f"plugin-{number}"})}
        beside[f"{number}/ca.crt"] = "${ROOT_PEM}"
        bodies.append(_seeded_file(chance, number) if chance.random() < 0.85 else chance.choice([None, ""]))
    flags = [flag for flag in ("--context=b", "--namespace=flag", "--as=flag") if chance.random() < 0.2]
    flags += [f"--kubeconfig=../{chance.randrange(len(bodies))}/config"] * (chance.random() < 0.1)
    return listed(*bodies, flags=tuple(flags), beside=beside)


def _seeded_file(chance, number):
    def cluster(name):
        server = f"{chance.choice(['${STAGING}', '${PROD}'])}/{number}{name}"
        return {"server": server} | chance.choice([CA, CA_FILE, {"insecure-skip-tls-verify": True}])

    def user(name):
        own = f"{number}{name}"
        ways = [{"token": own}, {"tokenFile": "token"}, {"username": own}, CERTIFICATE, plugin()]
        fields = {key: value for way in chance.sample(ways, chance.randint(1, 2)) for key, value in way.items()}
        return fields | chance.choice([{}, {}, {"as": own}, {"as": own, "as-groups": [own]}])

    def context(name):
        namespace = chance.choice([None, "", f"n{number}{name}"])
        return {"cluster": chance.choice("ab"), "user": chance.choice("ab"), "namespace": namespace}

    return {"current-context": chance.choice([None, "", "a", "a", "b", "b"])} | {
        f"{make.__name__}s": [{"name": name, make.__name__: make(name)} for name in "ab" if chance.random() < 0.8]
        for make in (cluster, user, context)
    }
