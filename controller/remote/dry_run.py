"""Ask a target whether it would take a pod, so that no running pod is evicted for one that it would refuse."""

from podgate.api.raw import Json
from podgate.controller.remote import delegate, needs
from podgate.controller.remote.clusters.registry import RemoteClusters
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.follow.network.kinds import POLICY, Original, is_followed
from podgate.controller.remote.pods import delegate_writes, source_pods
from podgate.core.words import printable
from podgate.kube import access, errors
from podgate.kube.client import Client
from podgate.kube.resources import NETWORK_POLICIES, PODS

_LONGEST_MESSAGE = 400


class DelegateDryRun:
    def __init__(self, home: Client) -> None:
        self.remotes: RemoteClusters | None = None
        """Set by the remote reconciler each time that it starts."""
        self._home = home

    async def refusal(self, cluster: str, pod: Json, frees_quota: bool = False) -> str | None:
        """Say why a cluster would refuse the delegate of `pod`, or None. Raises `KubeError` if it does not answer.

        With `frees_quota`, a full ResourceQuota there is no refusal, since the pods to be evicted may be what fills it.
        """
        remote = self.remotes.get(cluster) if self.remotes else None
        if remote is None or not remote.usable:
            raise errors.Unreachable(f"cluster {cluster} is not connected")
        try:
            for need in needs.of(pod, remote.origin):
                if need.kind == needs.SECRET:
                    await copy_store.content(self._home, need)
            await _create(remote, pod, frees_quota)
            if is_followed(POLICY, remote.spec):
                await self._check_policies(remote, pod)
        except delegate.Refused as refused:
            return printable(str(refused))[:_LONGEST_MESSAGE]
        return None

    async def _check_policies(self, remote: RemoteCluster, pod: Json) -> None:
        """A pod does not start without its NetworkPolicies. They need free names, and podgate the right."""
        home, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels") or {}
        namespace = delegate.namespace_for(home, remote.spec)
        try:
            for body in await self._home.items(NETWORK_POLICIES, home):
                if (policy := Original.of(POLICY, body)).selects(labels):
                    await copy_store.find(remote, copy_store.Copy(remote.name, POLICY, namespace, policy.name, home))
        except errors.Forbidden as error:
            raise delegate.Refused(f"NetworkPolicies cannot follow the pod; see `podgate doctor`: {error}") from error


async def _create(remote: RemoteCluster, pod: Json, frees_quota: bool) -> None:
    source = source_pods.read(pod)
    namespace = delegate.namespace_for(source.namespace, remote.spec)
    name = f"{source.delegate_name}x"  # No real delegate has it.
    body = delegate_writes.to_create(remote, pod, name, namespace)
    try:
        delegate_writes.check_is_whole(body, await remote.client.create(PODS, body, dry_run=True))
    except errors.ApiError as error:
        if not error.refused:
            raise
        if errors.is_namespace_missing(error) and remote.spec.create_namespaces:
            if await access.caller_may(remote.client, {"verb": "create", "resource": "namespaces"}):
                return
            raise delegate.Refused(
                f"it has no namespace {namespace}, and podgate may not make one; see `podgate doctor`"
            ) from error
        if not (frees_quota and errors.is_over_quota(error)):
            raise delegate.Refused(f"it would refuse the pod: {error}") from error
