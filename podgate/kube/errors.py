"""What can go wrong between podgate and an API server, and how to tell one error from another.

An error is known by its Status's code, reason and causes. A message holds names and other text of users, so it is read
only where Kubernetes offers nothing else, only in this module, and only from its start, which is the server's own.
"""

import re
from typing import NamedTuple

from podgate.api.raw import Json

# A webhook chooses its denial's code, reason and details. The API server adds nothing but this prefix.
_WEBHOOK_DENIAL = re.compile(r'admission webhook "[^"]+" denied the request')
_WEBHOOK_FAILURE = re.compile(r'(Internal error occurred: )?failed calling webhook "(?P<name>[^"]+)"')
_BAD_CERTIFICATE = re.compile(
    _WEBHOOK_FAILURE.pattern + r': failed to call webhook: Post "[^"]+": (tls: failed to verify certificate: )?x509: '
)
_POLICY_DENIAL = re.compile(r"ValidatingAdmissionPolicy '(?P<name>[^']+)' (with binding '[^']+' )?denied request")
_OVER_QUOTA = re.compile(r'pods "[^"]+" is forbidden: exceeded quota: ')
# Refusals that come as a 500, with no reason of their own.
_INTERNAL_REFUSAL = re.compile(
    r'Internal error occurred: admission webhook "'
    r"|etcdserver: request is too large"
    r"|rpc error: code = ResourceExhausted desc = (trying to send|grpc: received) message larger than max"
    r"|This pod has more than one PodDisruptionBudget"
)
_DEFAULT_RETRY_SECONDS = 1
_LONGEST_RETRY_SECONDS = 60


class KubeError(Exception):
    """The base of this package's errors. Its text is one line that a user can act on."""

    retry_after: float = 0
    """The seconds to wait before the next try, if the server has asked for a wait."""


class ConfigError(KubeError):
    """The kubeconfig, or the pod's service account, cannot be used."""


class Unreachable(KubeError):
    """No answer came, so a write may or may not have happened."""


class Contested(KubeError):
    """The write was not sent: another writer keeps undoing it, so it is rate-limited. See `fights`."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Cause(NamedTuple):
    """One of a Status's `details.causes`."""

    reason: str = ""
    message: str = ""
    field: str = ""


class ApiError(KubeError):
    """The server answered with an error; the text is the server's own."""

    def __init__(
        self,
        status: int,
        message: str,
        path: str = "",
        reason: str = "",
        details: Json | None = None,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.path = path
        self.reason = reason
        self.details = details or {}
        listed = self.details.get("causes")
        self.causes = tuple(
            Cause(*(str(cause.get(key) or "") for key in Cause._fields))
            for cause in (listed if isinstance(listed, list) else ())
            if isinstance(cause, dict)
        )
        self.retry_after = retry_after or (_DEFAULT_RETRY_SECONDS if status == 429 else 0)

    @property
    def refused(self) -> bool:
        """Whether the server looked at the request and turned it down, so that nothing was written."""
        if is_admission_denial(self) or _has_cause(self, "DisruptionBudget"):
            return True
        if self.status == 500:
            return is_webhook_failure(self) or bool(_INTERNAL_REFUSAL.match(str(self)))
        return self.status < 500 and self.status not in (401, 408, 429)


class Forbidden(ApiError):
    """403."""


class NotFound(ApiError):
    """404."""


class Conflict(ApiError):
    """409: the object exists already, or changed since the version that the request named."""


def from_status(
    status: int, message: str, path: str, reason: str = "", details: Json | None = None, retry_after: float = 0
) -> ApiError:
    kind = {403: Forbidden, 404: NotFound, 409: Conflict}.get(status, ApiError)
    return kind(status, message, path, reason, details, retry_after)


def from_body(status: int, body: Json, path: str, retry_after: str | None = None) -> ApiError:
    """Read a Status, or whatever a proxy has sent in its place, and the Retry-After header that came with it."""
    details = found if isinstance(found := body.get("details"), dict) else {}
    asked = str(retry_after or details.get("retryAfterSeconds") or "")
    if re.fullmatch(r"[0-9]{1,9}", asked):
        seconds = min(max(int(asked), _DEFAULT_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
    else:  # The header may also hold a date, which no API server sends.
        seconds = _DEFAULT_RETRY_SECONDS if asked else 0
    message = str(body.get("message") or f"the API server answered with status {status}")
    return from_status(status, message, path, str(body.get("reason") or ""), details, seconds)


def is_stale(error: KubeError) -> bool:
    """Whether a write failed because its object has changed or gone.

    An admission denial with the same code is not that.
    """
    return isinstance(error, NotFound | Conflict) and not is_admission_denial(error)


def is_refusal(error: KubeError) -> bool:
    """Whether the same write would be turned down again."""
    return isinstance(error, ApiError) and error.refused and not is_stale(error)


def is_throttled(error: KubeError) -> bool:
    """Whether the server is too busy or is shutting down, and wants the request again after `error.retry_after`.

    A 429 from a PodDisruptionBudget or a webhook is not throttling, but a refusal.
    """
    return isinstance(error, ApiError) and error.status in (429, 503) and error.retry_after > 0 and not error.refused


def told_to_wait(error: Exception) -> float:
    """Return the seconds to wait before a throttled or `Contested` write is retried, or 0 for any other error."""
    if isinstance(error, Contested) or (isinstance(error, KubeError) and is_throttled(error)):
        return error.retry_after
    return 0


def is_admission_denial(error: KubeError) -> bool:
    """Whether a webhook or a ValidatingAdmissionPolicy said no. The code is then its choice, and means nothing."""
    return _is_webhook_denial(error) or is_policy_denial(error)


def is_policy_denial(error: KubeError, name: str | None = None) -> bool:
    """Whether a ValidatingAdmissionPolicy, or the one of that name, refused the request."""
    found = (_POLICY_DENIAL.match(cause.message) for cause in _causes(error) if not cause.reason)
    return any(match and name in (None, match["name"]) for match in found)


def is_webhook_failure(error: KubeError | str, name: str | None = None) -> bool:
    """Whether the API server could not call a webhook, or the one of that name. An error's text will do."""
    match = _WEBHOOK_FAILURE.match(str(error))
    return match is not None and name in (None, match["name"])


def is_webhook_certificate_failure(error: KubeError) -> bool:
    """Whether the API server could not call a webhook because it does not accept its certificate."""
    return bool(_BAD_CERTIFICATE.match(str(error)))


def is_namespace_terminating(error: KubeError) -> bool:
    """Whether nothing can be created in the namespace, since that is being deleted."""
    return _has_cause(error, "NamespaceTerminating")


def is_namespace_missing(error: KubeError) -> bool:
    """Whether an object could not be created because its namespace does not exist."""
    return isinstance(error, NotFound) and error.details.get("kind") == "namespaces" and not _is_webhook_denial(error)


def is_over_quota(error: KubeError) -> bool:
    """Whether a ResourceQuota has no room for a pod."""
    return bool(_OVER_QUOTA.match(str(error)))


def is_not_served(error: KubeError) -> bool:
    """Whether the server lacks the whole resource, as when a CRD is missing. A missing object's Status names it."""
    return (
        isinstance(error, ApiError)
        and error.status == 404
        and not (error.details.get("name") or _is_webhook_denial(error))
    )


def is_version_unavailable(error: KubeError) -> bool:
    """Whether the server no longer has, or does not yet have, the resourceVersion that a list or watch asked for."""
    is_gone = isinstance(error, ApiError) and error.status == 410 and not _is_webhook_denial(error)
    return is_gone or _has_cause(error, "ResourceVersionTooLarge")


def _is_webhook_denial(error: KubeError) -> bool:
    return bool(_WEBHOOK_DENIAL.match(str(error)))


def _causes(error: KubeError) -> tuple[Cause, ...]:
    """Return the causes that the API server itself gave."""
    return error.causes if isinstance(error, ApiError) and not _is_webhook_denial(error) else ()


def _has_cause(error: KubeError, reason: str) -> bool:
    return any(cause.reason == reason for cause in _causes(error))
