"""Objects as last seen, by a watch or in the reply to a write, so that a writer never acts on what it has replaced."""

from collections.abc import Hashable
from typing import TypeVar

from podgate.api.raw import Json

Key = TypeVar("Key", bound=Hashable)


class Latest(dict[Key, Json]):
    def seen(self, key: Key, body: Json | None) -> None:
        """Take in what a watch says. None stands for an object that is gone."""
        if body is None:
            self.pop(key, None)
        elif key not in self or not _follows(self[key], body):
            self[key] = body

    def written(self, key: Key, body: Json) -> Json:
        """Take in a reply and return it. It never adds an object, whose deletion the watch may have shown already."""
        if key in self and _follows(body, self[key]):
            body["metadata"].pop("managedFields", None)
            self[key] = body
        return body


def _follows(later: Json, earlier: Json) -> bool:
    one, other = later["metadata"], earlier["metadata"]
    return bool(one["uid"] == other["uid"]) and int(one["resourceVersion"]) > int(other["resourceVersion"])
