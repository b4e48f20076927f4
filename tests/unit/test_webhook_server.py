"""The HTTP side of the webhook. Its informers never run here, so it works by the default settings."""

import base64
import io
import json

import jsonpatch
import pytest
from aiohttp import test_utils

from podgate.api import names
from podgate.webhook import intake, mutate, review, server
from tests.builders import pod
from tests.scheduling import asking, gates, named, required


@pytest.fixture
async def http():
    app = intake.application()
    app.add_routes(server.Webhook(client=None).routes())
    async with test_utils.TestClient(test_utils.TestServer(app)) as client:
        yield client


async def admit(http, body):
    """Return the pod as the API server would have it after the answer, and the warnings."""
    sent = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "u", "object": body}}
    reply = await http.post("/mutate", data=io.BytesIO(json.dumps(sent).encode()))
    response = (await reply.json())["response"]
    assert (response["uid"], response["allowed"], response["patchType"]) == ("u", True, "JSONPatch")
    return jsonpatch.apply_patch(body, json.loads(base64.b64decode(response["patch"]))), response.get("warnings", [])


async def test_a_fault_of_ours_still_admits_the_pod_gated(http, monkeypatch, caplog):
    monkeypatch.setattr(mutate, "mutate", lambda *_: 1 / 0)
    result, _ = await admit(http, pod(nodeName="n1", annotations=asking("")))
    assert gates(result) == list(names.GATES)
    assert "nodeName" not in result["spec"]
    assert result["spec"]["affinity"] == required(named("n1"))
    assert "ZeroDivisionError" in caplog.text


async def test_a_warning_is_one_short_line_whatever_the_user_wrote(http):
    _, (warning,) = await admit(http, pod(annotations=asking(json.dumps({"\n\x1b\u2603" * 200: 1}))))
    assert warning.isprintable()
    assert len(warning) <= review.MAX_WARNING_CHARACTERS


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b'{"apiVersion": "admission.k8s.io/v1", "request": {}}'])
async def test_what_is_not_a_review_is_a_bad_request(http, body):
    reply = await http.post("/mutate", data=body)
    assert reply.status == 400
    assert "the body is not" in await reply.text()
