"""How a pod got past the door, as noted on it together with its UID.

The API server chooses the UID after admission, and the guards keep tenants from adding the note later. So a pod that
came in while no webhook answered cannot bring a valid one along, whatever else it brings.
"""

from enum import StrEnum

from podgate.api import names
from podgate.api.raw import Json


class Entry(StrEnum):
    RELEASED = "released"
    OVERRIDE = "override"
    """An admin freed it."""
    UNGATED = "ungated"
    """It should have waited for podgate, and did not."""
    FOUND = "found"
    """It was already in when podgate recorded its labels."""


JUDGED = (Entry.RELEASED, Entry.OVERRIDE)
"""The entries of pods whose records podgate wrote itself."""

_BY_WORD = {entry.value: entry for entry in Entry}


def note(uid: str, entry: Entry) -> Json:
    """Return the annotation, for a patch."""
    return {names.ENTRY_ANNOTATION: f"{uid} {entry}"}


def read(metadata: Json) -> Entry | None:
    uid, _, word = (metadata.get("annotations") or {}).get(names.ENTRY_ANNOTATION, "").partition(" ")
    return _BY_WORD.get(word) if uid == metadata["uid"] else None
