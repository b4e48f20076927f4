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


UNCHECKED = {
    "bytes that are not UTF-8": (b'{"f:\xff":{}}', {"f:\ufffd": {}}),
    "half a surrogate pair": (rb'{"a\uD800":"\\ud800 \ud83d\ude00"}', {"a?": "\\ud800 \U0001f600"}),
    "a number with too many digits": (b'[-1%s,"%s"]' % (b"0" * 5000, b"0" * 5000), [-(10**98), "0" * 5000]),
    "an exponent with too many": (b"1e%s" % (b"9" * 5000), float("inf")),
}


@pytest.mark.parametrize(("raw", "expected"), UNCHECKED.values(), ids=UNCHECKED)
def test_what_the_api_server_passes_through_unchecked_spoils_nothing_else(raw, expected):
    assert wire.loads(b'{"fieldsV1":%s,"name":"\xc3\xa9"}' % raw) == {"fieldsV1": expected, "name": "\xe9"}


def test_all_of_that_at_once_and_deep_nesting():
    raws = [raw for raw, _ in UNCHECKED.values()] + [b"[" * 500 + b"]" * 500]
    assert wire.loads(b'{"fieldsV1":[%s],"name":"p"}' % b",".join(raws))["name"] == "p"
