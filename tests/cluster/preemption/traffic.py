"""podgate's writes to pods, each named by its step in the protocol, for a test to watch, delay or drop."""

import json
import re

from podgate.api import names
from podgate.api.raw import dig

_POD = re.compile(r"/api/v1/namespaces/([^/]+)/pods/([^/]+)")


class Traffic:
    """A hook for the proxy."""

    def __init__(self):
        self._hooks = {}

    def intercept(self, teams, hook):
        """Have `hook(step, pod, call)` awaited before each request about a pod of these teams."""
        self._hooks |= {team.namespace: hook for team in teams}

    def clear(self):
        self._hooks.clear()

    async def __call__(self, call):
        if (found := _POD.match(call.path)) and (hook := self._hooks.get(found[1])):
            await hook(_step(call), found[2], call)


def _step(call):
    if call.method == "GET":
        return "read"
    body = json.loads(call.body)
    annotations = dig(body, "metadata", "annotations") or {}
    steps = {
        "dry run": "dryRun" in call.query,
        "eviction": call.path.endswith("/eviction"),
        "release": "spec" in body,
        "commit": annotations.get(names.PLAN_ANNOTATION),
        "mark": annotations.get(names.EVICTING_ANNOTATION),
        "notice": annotations.get(names.EVICT_AT_ANNOTATION),
        "untrack": annotations.get(names.UNTRACKED_ANNOTATION),
    }
    return next((step for step, holds in steps.items() if holds), "other")
