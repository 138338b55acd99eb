"""What storing costs on SQLite, and whether `kill -9` loses an acknowledged response."""

import asyncio
import random
import tempfile
import time
from contextlib import suppress
from statistics import median

from aiohttp import ClientError, ClientSession
from harness import Json, model, post, server


async def timed(http: ClientSession, body: Json) -> tuple[float, str]:
    began = time.perf_counter()
    response = await post(http, "/v1/responses", {"input": "A question of ordinary length?"} | body)
    return (time.perf_counter() - began) * 1000, response["id"]


async def cost(settings: dict[str, str]) -> None:
    async with server(0, **settings) as (_, http):
        pairs = [[(await timed(http, {"store": store}))[0] for store in (False, True)] for _ in range(1000)]
        plain, stored = map(median, zip(*pairs, strict=True))
        print(f"A run takes {plain:.2f} ms, and {stored:.2f} ms stored: {stored / plain:.2f} times.")
        previous = None
        for _turn in range(99):
            previous = (await timed(http, {"previous_response_id": previous}))[1]
        pairs = [[(await timed(http, {"previous_response_id": p}))[0] for p in (None, previous)] for _ in range(100)]
        first, hundredth = map(median, zip(*pairs, strict=True))
        print(f"Turn 1 takes {first:.2f} ms, and turn 100 {hundredth:.2f} ms: {hundredth / first:.2f} times.")


async def throughput(settings: dict[str, str], clients: int = 32, runs: int = 100) -> None:
    async def ask(http: ClientSession, store: bool) -> None:
        for _run in range(runs):
            await timed(http, {"store": store})

    async def rate(http: ClientSession, store: bool) -> float:
        began = time.perf_counter()
        await asyncio.gather(*[ask(http, store) for _ in range(clients)])
        return clients * runs / (time.perf_counter() - began)

    async with server(0, **settings) as (_, http):
        pairs = [[await rate(http, store) for store in (False, True)] for _ in range(3)]
        plain, stored = map(median, zip(*pairs, strict=True))
        print(f"{clients} clients make {plain:.0f} runs a second, and {stored:.0f} stored: {stored / plain:.2f} times.")


async def kills(settings: dict[str, str], rounds: int = 200) -> None:
    acknowledged: list[str] = []

    async def write(http: ClientSession) -> None:
        with suppress(ClientError):
            while True:
                acknowledged.append((await timed(http, {}))[1])

    for _round in range(rounds):
        async with server(0, **settings) as (process, http):
            writers = asyncio.gather(*[write(http) for _ in range(8)])
            await asyncio.sleep(random.uniform(0.02, 0.1))
            process.kill()
            await writers
    async with server(0, **settings) as (_, http):
        lost = 0
        for response in acknowledged:
            async with http.get(f"/v1/responses/{response}", raise_for_status=False) as reply:
                lost += (await reply.json()).get("status") != "completed"
    print(f"{rounds} kills lost {lost} of {len(acknowledged)} acknowledged responses.")


async def main() -> None:
    async with model() as upstream:
        for measure in (cost, throughput, kills):
            with tempfile.TemporaryDirectory() as data:
                await measure({"FX_GATEWAY_BASE_URL": upstream, "FX_DATA_DIR": data})


asyncio.run(main())
