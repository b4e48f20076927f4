"""Turn nodeName, which Kubernetes does not allow beside a gate, into affinity."""

from podgate.api import names
from podgate.api.raw import Json
from podgate.core import affinity, nodes, typed_yaml
from podgate.webhook.draft import Draft

NO_SCHEDULE_TOLERATION: Json = {"operator": "Exists", "effect": "NoSchedule"}


def pin(pod: Draft, *, tolerate: bool) -> None:
    node, earlier = pod.spec.get("nodeName"), pod.pinned_node
    pod.annotate(names.NODE_NAME_ANNOTATION, node or earlier)
    if not node:
        return
    if earlier and earlier != node:
        pod.warnings.append(
            f"no node can take the pod: its nodeName is {typed_yaml.quote(node)}, but its affinity is still pinned to "
            f"{typed_yaml.quote(earlier)}; remove one of them"
        )
    tolerations = pod.spec.get("tolerations") or []
    if not earlier:
        pod.annotate(names.OWN_TOLERATION_ANNOTATION, "true" if NO_SCHEDULE_TOLERATION in tolerations else None)
    pod.set_spec("nodeName", None)
    pod.set_spec("affinity", affinity.pin(pod.spec.get("affinity"), node))
    if tolerate and not any(map(_tolerates_all_no_schedule, tolerations)):
        pod.set_spec("tolerations", [*tolerations, NO_SCHEDULE_TOLERATION])


def unpin(pod: Draft) -> None:
    """Undo `pin`. The toleration goes too, or it would open every tainted node to the pod."""
    if node := pod.pinned_node:
        pod.set_spec("affinity", affinity.unpin(pod.spec.get("affinity"), node))
        if names.OWN_TOLERATION_ANNOTATION not in pod.annotations:
            tolerations = pod.spec.get("tolerations") or ()
            pod.set_spec("tolerations", [each for each in tolerations if each != NO_SCHEDULE_TOLERATION])
        pod.annotate(names.NODE_NAME_ANNOTATION, None)
        pod.annotate(names.OWN_TOLERATION_ANNOTATION, None)


def _tolerates_all_no_schedule(toleration: Json | None) -> bool:
    return toleration is not None and not toleration.get("key") and nodes.tolerates(toleration, nodes.CORDON)
