"""doctor's check of what podgate's account may do in each remote cluster. It asks the cluster, as that account."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import NamedTuple

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.api.raw import Json
from podgate.cli.doctor.finding import Caution, Finding, Note
from podgate.cli.join import at_home, objects, rights
from podgate.controller.remote import delegate
from podgate.controller.remote.clusters.connection import Connection
from podgate.core import fields, selectors, words
from podgate.kube import access, errors, resources
from podgate.kube.client import Client

_CREATE_PODS = {"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}
_EVERYWHERE = ""
_AT_A_TIME = 16
_MOST_NAMESPACES = 10
"""In how many of the namespaces where pods may run the further rights are checked. `join` binds one role in all."""


class _Need(NamedTuple):
    rule: Json
    kind: type[Finding]
    effect: str
    flag: str


async def check(client: Client) -> AsyncIterator[Finding]:
    clusters = await client.items(resources.TARGET_CLUSTERS)
    connected = [body for body in clusters if fields.condition_holds(body, "Connected")]
    for found in await asyncio.gather(*(_in_cluster(client, body) for body in connected)):
        for finding in found:
            yield finding


async def _in_cluster(home: Client, body: Json) -> list[Finding]:
    name, spec = body["metadata"]["name"], TargetClusterSpec.model_validate(body["spec"])
    assert spec.kubeconfig_secret_ref
    is_joined = spec.kubeconfig_secret_ref.name == objects.secret_name(name)
    senders = await _senders(home, body["spec"].get("namespaceSelector"), spec)
    connection = Connection(home, allowed_plugins=())
    connection.permitted.set()
    try:
        account = await connection.candidate(spec.kubeconfig_secret_ref)
        return [each async for each in _lacking(account, name, spec, senders, is_joined=is_joined)]
    except errors.KubeError as error:
        problem = f"podgate's rights in cluster {name} could not be checked from here: {error}"
        return [Note(problem, "run doctor where podgate's address for that cluster can be reached")]
    finally:
        await connection.close()


async def _senders(home: Client, selector: Json | None, spec: TargetClusterSpec) -> list[str]:
    """Return the target's names for the namespaces that may send pods there."""
    labels = await at_home.namespace_labels(home)
    allowed = (name for name in labels if selector is not None and selectors.matches(selector, labels[name]))
    return sorted({delegate.namespace_for(name, spec) for name in allowed if name not in names.NEVER_GATED})


async def _lacking(
    account: Client, name: str, spec: TargetClusterSpec, senders: Sequence[str], *, is_joined: bool
) -> AsyncIterator[Finding]:
    def fix(flag: str) -> str:
        command = f"podgate join {name} --target-context CONTEXT --keep {flag}".rstrip()
        return f"run `{command}`" if is_joined else "grant that to the account of its kubeconfig, in that cluster"

    may_not = f"in cluster {name}, podgate may not"
    places = await _where_pods_may_run(account, senders)
    if senders and not places:
        yield Caution(f"{may_not} create pods in {words.some(senders)}", fix("--target-namespace NAMESPACE"))
    if spec.create_namespaces and places != [_EVERYWHERE]:
        problem = f"TargetCluster {name} has spec.createNamespaces, but podgate may write only in some namespaces there"
        more = fix("--create-namespaces --target-namespace NAMESPACE")
        yield Caution(problem, f"remove that field, and for each further namespace {more}")
    for need in _needs(spec, is_limited=places != [_EVERYWHERE]):
        denied = {place: await _denied(account, need.rule, place) for place in places[:_MOST_NAMESPACES]}
        if lacking := {place: verbs for place, verbs in denied.items() if verbs}:
            what = f"{', '.join(next(iter(lacking.values())))} {', '.join(need.rule['resources'])}"
            where = "" if _EVERYWHERE in lacking else f" in {words.some(list(lacking))}"
            yield need.kind(f"{may_not} {what}{where}, so {need.effect}", fix(need.flag))


def _needs(spec: TargetClusterSpec, *, is_limited: bool) -> Iterator[_Need]:
    """A right that a field asks for must be there. Events are wanted by all, and exec is the admin's choice."""
    for kind in spec.follow or ():
        yield _Need(rights.FOLLOW[kind], Finding, f"the {kind} of spec.follow stay behind", f"--follow {kind}")
    if spec.create_namespaces and not is_limited:
        yield _Need(rights.CREATE_NAMESPACES, Finding, "spec.createNamespaces does nothing", "--create-namespaces")
    yield _Need(rights.EVENTS, Caution, "the Events of remote pods do not come home", "")
    yield _Need(rights.EXEC, Note, "kubectl exec, attach, cp and port-forward do not reach its pods", "--allow-exec")


async def _where_pods_may_run(account: Client, namespaces: Sequence[str]) -> list[str]:
    if not await _denied(account, _CREATE_PODS, _EVERYWHERE):
        return [_EVERYWHERE]
    found: list[str] = []
    for start in range(0, len(namespaces), _AT_A_TIME):
        batch = namespaces[start : start + _AT_A_TIME]
        denied = await asyncio.gather(*(_denied(account, _CREATE_PODS, namespace) for namespace in batch))
        found += (namespace for namespace, verbs in zip(batch, denied, strict=True) if not verbs)
    return found


async def _denied(account: Client, rule: Json, namespace: str) -> list[str]:
    """Return the verbs of a rule that the account lacks on any of its resources."""
    (group,) = rule["apiGroups"]
    asked = [
        {"namespace": namespace, "group": group, "resource": resource, "subresource": subresource, "verb": verb}
        for verb in rule["verbs"]
        for resource, _, subresource in (path.partition("/") for path in rule["resources"])
    ]
    answers = await asyncio.gather(*(access.caller_may(account, right) for right in asked))
    return list(dict.fromkeys(right["verb"] for right, allowed in zip(asked, answers, strict=True) if not allowed))
