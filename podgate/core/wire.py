"""Reading the JSON that an API server sends."""

import json
import re
from typing import Any

from pydantic_core import from_json, to_json

_DEEPEST = 150
_CHUNK = 64 * 1024
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|-?[0-9]++', re.DOTALL)
_MOST_DIGITS = 100


def loads(data: bytes) -> Any:
    """Parse JSON, or raise ValueError.

    Kubernetes passes the `fieldsV1` of managedFields through much as a tenant wrote it, in a pod or a pod's template.
    That may be nested 10,000 deep, not be UTF-8, or hold half a surrogate pair or a number of any length. One such
    object must not stop a list or a watch, and podgate reads none of that, so it is replaced.
    """
    try:
        return from_json(data)
    except ValueError:
        return from_json(_STRING_OR_NUMBER.sub(_parsable, _pruned(data.decode(errors="replace").encode())))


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


def _parsable(token: re.Match[bytes]) -> bytes:
    text = token[0]
    if not text.startswith(b'"'):
        return text[:_MOST_DIGITS]
    if b"\\ud" not in text.lower():
        return text
    return to_json(json.loads(text).encode(errors="replace").decode())
