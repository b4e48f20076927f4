import json

import pytest

from podgate.core import wire


def test_nesting_deeper_than_any_parser_follows_is_cut_and_the_rest_kept():
    deep = '{"f:\\"{[":' * 9000 + "{}" + "}" * 9000
    parsed = wire.loads(f'{{"before": "}}", "deep": {deep}, "after": [{deep}, 2]}}'.encode())
    assert (parsed["before"], parsed["after"][1]) == ("}", 2)
    assert json.dumps(parsed["deep"]).endswith("null" + "}" * 148)


@pytest.mark.parametrize("data", [b"", b"{", b"[" * 9000, b"<html>"])
def test_what_is_not_json_is_refused(data):
    with pytest.raises(ValueError):
        wire.loads(data)
