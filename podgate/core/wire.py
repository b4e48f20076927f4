"""Reading the JSON that an API server sends."""

import re
from typing import Any

from pydantic_core import from_json

_DEEPEST = 150
_CHUNK = 64 * 1024
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def loads(data: bytes) -> Any:
    """Parse JSON, or raise ValueError.

    Kubernetes stores nesting 10,000 deep, in managedFields for one, which no parser here can follow. One such pod must
    not stop a watch, and nothing that podgate reads is that deep, so whatever is becomes null.
    """
    try:
        return from_json(data)
    except ValueError as error:
        if "recursion" not in str(error):
            raise
    return from_json(_pruned(data))


def punctuation(data: bytes) -> int:
    """Count the brackets, commas and colons outside strings, which say how much memory parsing will take."""
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = quotes = 0
    for start in range(0, len(plain), _CHUNK):
        pieces = plain[start : start + _CHUNK].split(b'"')
        count += sum(map(b"".join(pieces[quotes % 2 :: 2]).count, b"[]{},:"))
        quotes += len(pieces) - 1
    return count


def _pruned(data: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(data):
        if token[0] in (b"{", b"["):
            depth += 1
            if depth == _DEEPEST:
                kept += [data[start : token.start()], b"null"]
        elif token[0] in (b"}", b"]"):
            if depth == _DEEPEST:
                start = token.end()
            depth -= 1
    if depth:
        raise ValueError("the brackets of the JSON do not pair up")
    return b"".join([*kept, data[start:]])
