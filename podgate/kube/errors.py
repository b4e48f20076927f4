"""What can go wrong between podgate and an API server."""


class KubeError(Exception):
    """The base of this package's errors. Its text is one line that a user can act on."""


class ConfigError(KubeError):
    """The kubeconfig, or the pod's service account, cannot be used."""


class Unreachable(KubeError):
    """No answer came, so a write may or may not have happened."""


class ApiError(KubeError):
    """The server answered with an error; the text is the server's own."""

    def __init__(self, status: int, message: str, path: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.path = path

    @property
    def refused(self) -> bool:
        """Whether the server looked at the request and turned it down, so that nothing was written."""
        if self.status in (401, 408, 429):
            return False
        # An admission webhook that fails, or an object too large to store, is reported as an internal error.
        return self.status < 500 or "webhook" in str(self) or "too large" in str(self)


class Forbidden(ApiError):
    """403."""


class NotFound(ApiError):
    """404."""


class Conflict(ApiError):
    """409: the object exists already, or changed since the version that the request named."""


def from_status(status: int, message: str, path: str) -> ApiError:
    return {403: Forbidden, 404: NotFound, 409: Conflict}.get(status, ApiError)(status, message, path)


def is_stale(error: KubeError) -> bool:
    """Whether a write failed because its object has changed or gone, and not because admission borrowed that code."""
    return isinstance(error, NotFound | Conflict) and "denied" not in str(error)
