"""Kubernetes timestamps, to and from seconds since the epoch."""

from datetime import UTC, datetime


def parse(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def show(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def show_micro(seconds: float) -> str:
    """Write a MicroTime, which Leases use."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def now() -> str:
    return show(datetime.now(UTC).timestamp())
