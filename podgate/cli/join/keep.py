"""`podgate join --keep`: the last join's settings with the new flags added, read back from what that join wrote."""

from collections.abc import Sequence

from podgate.api.raw import Json, dig
from podgate.cli.join import rights
from podgate.cli.join.in_target import MANAGER
from podgate.cli.join.rights import Account, Grants

_MAPS = ("namespaces", "serviceAccounts")
_LISTS = ("follow", "allowedServiceTypes")


def cluster(wanted: Json, stored: Json) -> Json:
    """Return the TargetCluster to apply. It names no field of another writer's, who could then no longer remove it."""
    entries = stored["metadata"].get("managedFields") or ()
    ours = next((each for each in entries if (each["manager"], each["operation"]) == (MANAGER, "Apply")), None)

    def applied(*path: str) -> Json:
        owned = dig(ours, "fieldsV1", *(f"f:{step}" for step in path)) or {}
        return {key: value for key, value in (dig(stored, *path) or {}).items() if f"f:{key}" in owned}

    spec = applied("spec") | wanted["spec"]
    for field in spec.keys() & _MAPS:
        spec[field] = applied("spec", field) | wanted["spec"].get(field, {})
    for field in spec.keys() & _LISTS:  # A list has one owner, so it must repeat what anybody put there.
        spec[field] = list(dict.fromkeys([*stored["spec"].get(field, ()), *spec[field]]))
    labels = applied("metadata", "labels") | wanted["metadata"]["labels"]
    return wanted | {"metadata": wanted["metadata"] | {"labels": labels}, "spec": spec}


def grants(wanted: Grants, account: Account) -> Grants:
    """They come from the target's roles. A field that was set at home grants nothing."""
    return Grants(
        follow=[kind for kind, rule in rights.FOLLOW.items() if kind in wanted.follow or rule in account.rules],
        exec=wanted.exec or rights.EXEC in account.rules,
        create_namespaces=wanted.create_namespaces or rights.CREATE_NAMESPACES in account.rules,
    )


def namespaces(wanted: Sequence[str], account: Account) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*(account.namespaces or ()), *wanted)))
