"""How a pod got past the door, as noted on it together with its UID.

The API server chooses the UID after admission, so no new pod can bring a valid note along. The note is written with the
label podgate.dev/guarded, and the guards let no tenant add that label, or edit the note of a pod that has it. So a pod
with both has them from podgate, in whichever namespace it is.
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

GUARDED: Json = {names.GUARDED_LABEL: "true"}
"""The label that goes with each note, for a patch."""

_BY_WORD = {entry.value: entry for entry in Entry}


def note(uid: str, entry: Entry) -> Json:
    """Return the annotation, for a patch."""
    return {names.ENTRY_ANNOTATION: f"{uid} {entry}"}


def read(metadata: Json) -> Entry | None:
    uid, _, word = (metadata.get("annotations") or {}).get(names.ENTRY_ANNOTATION, "").partition(" ")
    return _BY_WORD.get(word) if uid == metadata["uid"] else None
