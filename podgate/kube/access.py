"""Asks the API server what a user may do. A right is the `resourceAttributes` of an access review."""

from podgate.api import names
from podgate.api.raw import Json
from podgate.kube import resources
from podgate.kube.client import Client


async def caller_may(client: Client, right: Json) -> bool:
    review = await client.create(resources.SELF_ACCESS_REVIEWS, {"spec": {"resourceAttributes": right}})
    return bool(review["status"]["allowed"])


async def podgate_may(client: Client, right: Json, account: str = names.SERVICE_ACCOUNT) -> bool:
    question = {"user": f"system:serviceaccount:{names.NAMESPACE}:{account}", "resourceAttributes": right}
    return bool((await client.create(resources.ACCESS_REVIEWS, {"spec": question}))["status"]["allowed"])
