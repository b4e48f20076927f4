"""The AdmissionReview v1 envelope, in which the API server asks both the webhook and the controller."""

from pydantic_core import to_json

from podgate.api.raw import Json
from podgate.core import wire

_API_VERSION = "admission.k8s.io/v1"
MAX_PUNCTUATION = 3_000_000


class NotAReview(ValueError):
    """The body is not something that an API server would send."""


def read(body: bytes) -> Json:
    """Return the request of a review, which is sure to have a `uid` and an `object`."""
    if len(body) > MAX_PUNCTUATION and wire.punctuation(body) > MAX_PUNCTUATION:
        raise NotAReview(f"the body has over {MAX_PUNCTUATION} brackets, commas and colons; make the pod smaller")
    try:
        review = wire.loads(body)
    except ValueError as error:
        raise NotAReview(f"the body is not JSON: {error}") from error
    match review:
        case {"apiVersion": version, "request": {"uid": str(), "object": dict()} as request} if version == _API_VERSION:
            return dict(request)
    raise NotAReview(f"the body is not an {_API_VERSION} AdmissionReview with request.uid and request.object")


def answer(request: Json, response: Json) -> bytes:
    response = {"uid": request["uid"], **response}
    return to_json({"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response})
