"""Whatever Secrets podgate handles, even broken ones, none reaches its debug log, its metrics or a status."""

import base64
import json

from podgate.api import names
from podgate.kube import resources
from tests import builders
from tests.cluster.helpers import status_of
from tests.cluster.remote.targets import wanting
from tests.monitoring import Scrape

PASSWORD = "correct-horse-battery-staple"


async def test_no_secret_is_shown(tenant, client, podgate, join, east):
    target = await join(east, labels={"name": "east"})
    login = {"metadata": builders.metadata("login", tenant.namespace), "stringData": {"password": PASSWORD}}
    await client.create(resources.SECRETS, login)
    await tenant.create(containers=[builders.container(envFrom=[{"secretRef": {"name": "login"}}])], **wanting("east"))
    await tenant.running("p")
    assert await target.client.items(resources.SECRETS, target.namespace, labels=names.ORIGIN_LABEL)

    shown = []
    broken = f"users:\n- user: {{token: {east.token} [}}"  # A YAML parser's error quotes the line.
    for text, ready in ((broken, "False"), (east.kubeconfig(), "True")):
        await client.patch(resources.SECRETS, "east", {"stringData": {"kubeconfig": text}}, names.NAMESPACE)
        shown.append(json.dumps(await status_of(client, resources.TARGET_CLUSTERS, "east", Ready=ready)))
    shown += [podgate.log.read_text(), str((await Scrape.of(podgate.port)).samples)]
    assert "leading as" in shown[-2]

    keys = (await client.get(resources.SECRETS, names.TLS_SECRET, names.NAMESPACE))["data"]
    secrets = [PASSWORD, base64.b64encode(PASSWORD.encode()).decode(), east.token[:24], east.token[-16:]]
    for encoded in (keys["tls.key"], keys["ca.key"]):
        secrets += [encoded, base64.b64decode(encoded).decode().splitlines()[2]]
    assert not [secret for secret in secrets for text in shown if secret in text]
