"""Narrow the ValidatingAdmissionPolicyBindings to the gated namespaces, once no pod elsewhere depends on them.

Any policy that matches a pod's update makes that update slower, so a namespace that did not opt in must match none. The
bindings are shipped without a selector: only the PodGate knows the namespaces, and the pods of an earlier podgate
version rely on a policy in every namespace until they have been migrated.
"""

from podgate.api import names
from podgate.api.gate import is_migrated
from podgate.api.raw import Json, dig
from podgate.kube.client import Client, Patch
from podgate.kube.resources import POLICY_BINDINGS

_UNLABELLED = {"matchExpressions": [{"key": names.GUARDED_LABEL, "operator": "DoesNotExist"}]}
"""Another binding has the same guard match every pod with the label, and the API server evaluates it once for each."""


async def narrow(client: Client, podgate: Json, selector: Json) -> None:
    """Give each binding the selector of the gated namespaces."""
    for name in names.POLICY_BINDINGS:
        binding = await client.get(POLICY_BINDINGS, name)
        present = binding["spec"].get("matchResources") or {}
        resources = present | {"namespaceSelector": selector}
        if name == names.POD_GUARD:
            resources["objectSelector"] = _UNLABELLED
        if present != resources and (selector_of(binding) or is_migrated(podgate)):
            patch = [{"op": "add", "path": "/spec/matchResources", "value": resources}]
            await client.patch(POLICY_BINDINGS, name, patch, kind=Patch.JSON)


def selector_of(binding: Json) -> Json | None:
    return dig(binding, "spec", "matchResources", "namespaceSelector") or None
