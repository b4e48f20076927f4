"""Make a command fail when its stream is cut.

Kubernetes' SPDY client takes a connection that ends with no exit status for a success, so `kubectl exec` would exit 0
on a change of leader. To prevent that takes only the frames' lengths, and one frame of our own. No frame is decoded.
"""

import json
import struct
from collections.abc import Mapping

from podgate.api.raw import Json

_HEADER = struct.Struct(">II")
"""A data frame's stream, or a control frame's type. Then 8 bits of flags and 24 of length."""
_ERROR_STREAM = 1  # The client opens it first.
_FIN = 1
_LONGEST_FRAME = 2**18  # Runtimes send 32 KiB.
_PROTOCOLS = ("v4.channel.k8s.io", "v5.channel.k8s.io")


class ExitStatus:
    """Follows what a target sends, to know whether the exit status has come."""

    def __init__(self, response_headers: Mapping[str, str]) -> None:
        self._is_due = response_headers.get("X-Stream-Protocol-Version") in _PROTOCOLS
        self._partial = b""

    def whole_frames(self, data: bytes) -> bytes:
        """Return what may be passed on. The start of a frame is held back, so that ours could follow at any time."""
        data, end = self._partial + data, 0
        while self._is_due and end + _HEADER.size <= len(data):
            stream, word = _HEADER.unpack_from(data, end)
            length = word & 0xFFFFFF
            if length > _LONGEST_FRAME:
                self._is_due = False
            elif end + _HEADER.size + length > len(data):
                break
            else:
                self._is_due = not (stream == _ERROR_STREAM and length)
                end += _HEADER.size + length
        end = end if self._is_due else len(data)
        self._partial = data[end:]
        return data[:end]

    def in_its_place(self, message: str) -> bytes:
        """Return a frame that reports a failure, or nothing if no status is due."""
        if not self._is_due:
            return b""
        self._is_due, self._partial = False, b""
        body = json.dumps(failure(500, message)).encode()
        return _HEADER.pack(_ERROR_STREAM, _FIN << 24 | len(body)) + body


def failure(code: int, message: str) -> Json:
    return {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}
