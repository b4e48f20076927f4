"""Whether any controller leads. A dead one leaves its last status behind, so only the Lease can tell."""

import time
from email.utils import parsedate_to_datetime

from podgate.api import names
from podgate.core import times, wire
from podgate.kube import errors, resources
from podgate.kube.client import Client


async def problem(client: Client) -> str | None:
    """Return why no controller leads, or None if one does."""
    try:
        async with client.stream("GET", resources.LEASES.path(names.NAMESPACE, names.LEASE)) as response:
            spec = wire.loads(await response.read()).get("spec") or {}
            date = response.headers.get("Date")
    except errors.NotFound:
        return "no controller has taken the Lease yet"
    if not spec.get("holderIdentity") or not spec.get("renewTime"):
        return "the last leader gave up its Lease, and no controller has taken it"
    now = parsedate_to_datetime(date).timestamp() if date else time.time()  # The user's clock may be wrong.
    end = times.parse(spec["renewTime"]) + spec.get("leaseDurationSeconds", 0)
    return f"the Lease of {spec['holderIdentity']} ran out at {times.show(end)}" if now > end else None
