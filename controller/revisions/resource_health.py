"""How a line's pods are doing, by their delegates: what home shows of them lags, and is blank in an outage."""

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.remote import abroad
from podgate.controller.remote.away import Away
from podgate.controller.remote.links import Links
from podgate.controller.remote.source_pods import gates_of
from podgate.controller.revisions.resource_line import Line
from podgate.controller.revisions.resource_steps import Health, Site


def survey(line: Line, away: Away, links: Links, *, staged: bool) -> dict[str, Site]:
    """Only a staged rollout asks who is Ready. A pod that is being deleted says nothing either way."""
    sites: dict[str, Site] = {}
    delegates: dict[tuple[str, str], Json] = {}
    for cluster in {member.cluster for member in line.members.values()}:
        link = links.get(cluster)
        sites[cluster] = Site([], link.usable, link.problem) if link else Site([], False, "its TargetCluster is gone")
        if link and staged:
            delegates |= {(cluster, abroad.source_uid(pod)): pod for pod in link.delegates.values()}
    for uid, member in line.members.items():
        source, delegate = away.pods[uid], delegates.get((member.cluster, uid))
        if not (_is_going(source) or _is_going(delegate) or dig(delegate, "status", "phase") == "Succeeded"):
            bound = names.PLACEMENT_GATE not in gates_of(source)
            name, revision = source["metadata"]["name"], line.revision_of(member)
            sites[member.cluster].pods.append(Health(uid, name, _spell(delegate), bound, revision, not member.needs))
    return sites


def _is_going(pod: Json | None) -> bool:
    return bool(dig(pod, "metadata", "deletionTimestamp"))


def _spell(pod: Json | None) -> str | None:
    for condition in dig(pod, "status", "conditions") or ():
        if (condition["type"], condition["status"]) == ("Ready", "True"):
            restarts = sum(each["restartCount"] for each in dig(pod, "status", "containerStatuses") or ())
            return f"{condition.get('lastTransitionTime')}/{restarts}"
    return None
