"""The proxy does what the tests of a bad link rely on."""

import asyncio
import dataclasses

import pytest

from podgate.kube import errors, resources
from podgate.kube.client import Client
from podgate.sandbox.proxy import Proxy
from podgate.sandbox.waiting import eventually


async def test_a_request_is_cut_held_throttled_unanswered_or_late(east):
    await east.add_namespace("proxy")
    direct = east.client.as_service_account("proxy", "default")
    go_on = asyncio.Event()

    async def token():
        return f"Bearer {east.token}"

    async def misbehave(call):
        if b"throttled" in call.body:
            call.throttle()
        elif b"unanswered" in call.body:
            await call.land()
            call.drop()
        elif b"late" in call.body:
            call.drop()
            await go_on.wait()
            await call.land()

    def create(name):
        return client.create(resources.CONFIG_MAPS, {"metadata": {"name": name, "namespace": "proxy"}})

    def stored(name):
        return east.client.find(resources.CONFIG_MAPS, name, "proxy")

    async with (
        Proxy(east.plane) as proxy,
        Client(dataclasses.replace(direct, server=proxy.url, fetch_authorization=token), patience=0) as client,
    ):
        proxy.hook = misbehave
        with pytest.raises(errors.ApiError, match="too many requests"):
            await create("throttled")
        for name in ("unanswered", "late"):
            with pytest.raises(errors.Unreachable):
                await create(name)
        assert [bool(await stored(name)) for name in ("throttled", "unanswered", "late")] == [False, True, False]
        go_on.set()
        await eventually(lambda: stored("late"))

        proxy.silence()
        held = asyncio.create_task(create("held"))
        assert not (await asyncio.wait([held], timeout=0.1))[0]
        proxy.restore()
        await held

        watching = {"watch": "true", "resourceVersion": "0"}
        with pytest.raises(errors.Unreachable):
            async with client.stream("GET", resources.PODS.path("proxy"), params=watching) as watch:
                proxy.cut()
                await watch.read()
        with pytest.raises(errors.Unreachable):
            await create("cut")
        assert not await stored("cut")
