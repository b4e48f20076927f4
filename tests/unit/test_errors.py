"""Errors that no API server sends, but a proxy or a remote cluster may."""

import pytest

from podgate.kube import errors


@pytest.mark.parametrize("details", [None, "text", [], {"causes": "text"}, {"causes": [None, 1, {"reason": []}]}])
def test_a_malformed_status_is_still_an_error(details):
    error = errors.from_body(409, {"message": "no", "reason": None, "details": details}, "/")
    assert (str(error), error.reason, errors.is_stale(error)) == ("no", "", True)
    assert not errors.is_namespace_terminating(error)


@pytest.mark.parametrize(
    ("status", "header", "details", "seconds", "throttled"),
    [
        (429, "7", {"retryAfterSeconds": 2}, 7, True),
        (429, None, {"retryAfterSeconds": 2}, 2, True),
        (429, None, None, 1, True),
        (429, "0", None, 1, True),
        (429, "-5", None, 1, True),
        (429, "nan", None, 1, True),
        (429, "Fri, 31 Dec 1999 23:59:59 GMT", None, 1, True),
        (429, "86400", None, 60, True),
        (503, "1", None, 1, True),
        (503, None, None, 0, False),
        (500, "2", None, 2, False),  # A write that timed out in etcd may have landed.
    ],
)
def test_how_long_to_wait(status, header, details, seconds, throttled):
    error = errors.from_body(status, {"message": "later", "details": details}, "/", header)
    assert (error.retry_after, errors.is_throttled(error)) == (seconds, throttled)
