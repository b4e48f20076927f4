"""Sound input, damaged in a few places. Input that is random throughout would be refused at its first character."""

import json

from hypothesis import strategies as st

_ODD_TEXT = ["", "\0", "\ufeff", "\u0663", "\xb2", "\\ud800", "1e999", "NaN", "-", "9" * 400, "9" * 5000, "0001-01-01"]
_SYNTAX = [*"{}[]:,\"'\\\n\t#|>?%", "&a ", "*a", "<<: ", "!!set ", "---\n", "- ", "null", "[" * 300]
_SCALARS = st.sampled_from([*_ODD_TEXT, "\ud800", None, True, -1, 0, 1.5, 1e308, 2**63, 10**400, -(10**400)])
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("a\ud800", max_size=1), inner),
    max_leaves=3,
)


@st.composite
def text(draw: st.DrawFn, sound: str) -> str:
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(sound)))
        piece = draw(st.sampled_from(_ODD_TEXT + _SYNTAX) | st.text(max_size=3))
        sound = sound[:start] + piece + sound[start + draw(st.integers(0, 8)) :]
    return sound


@st.composite
def tree(draw: st.DrawFn, sound: object) -> object:
    """`sound`, with one part replaced."""
    if not (isinstance(sound, dict | list) and sound and draw(st.integers(0, 7))):
        return draw(_VALUES)
    damaged = sound.copy()
    key = draw(st.sampled_from(list(sound) if isinstance(sound, dict) else range(len(sound))))
    damaged[key] = draw(tree(sound[key]))
    return damaged


def document(sound: object) -> st.SearchStrategy[str]:
    return text(json.dumps(sound)) | tree(sound).map(json.dumps)
