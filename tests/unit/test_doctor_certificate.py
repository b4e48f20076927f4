"""Which Secret `podgate doctor` examines when podgate runs outside the cluster."""

import base64
import time

import pytest

from podgate.api import names
from podgate.certs import issue, serving
from podgate.cli.doctor import tls

NOW = time.time()
TRUSTED, OTHER = issue.new_authority("trusted", NOW), issue.new_authority("other", NOW)


def encoded(pair):
    return base64.b64encode(pair.certificate_pem).decode()


def secret(name, authority=TRUSTED, host=serving.WEBHOOK_HOST):
    return {"metadata": {"name": name}, "data": {"tls.crt": encoded(issue.issue(authority, name, NOW, hosts=[host]))}}


CASES = {
    "the one that an issuer keeps": ([secret("issued")], "issued"),
    "not podgate's own from an earlier run": ([secret(names.TLS_SECRET, OTHER), secret("issued")], "issued"),
    "not one for another server": ([secret("web", host="example.com"), secret("issued")], "issued"),
    "podgate's own if none is trusted": ([{"metadata": {"name": "empty"}}, secret("issued", OTHER)], names.TLS_SECRET),
}


@pytest.mark.parametrize(("secrets", "expected"), CASES.values(), ids=CASES)
def test_the_secret_is_found_by_the_published_authority(secrets, expected):
    configuration = {"webhooks": [{"clientConfig": {"caBundle": encoded(TRUSTED)}}]}
    assert tls.trusted_secret(configuration, secrets) == expected
