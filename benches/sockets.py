"""The server's CPU for one more turn of a long conversation: over a WebSocket, and with the history sent again."""

import asyncio
import statistics
import tempfile
from collections.abc import Awaitable, Callable

import psutil
from aiohttp import ClientSession, ClientWebSocketResponse
from harness import Json, model, server

TURNS, REPEATS, ROUNDS = 200, 300, 3


def history() -> list[Json]:
    """Each turn is a question, a function call with 2 KB of output, and an answer."""
    items: list[Json] = []
    for turn in range(TURNS):
        listing = "".join(f'{line}: print("turn {turn}", total + {line})\n' for line in range(60))
        items += [
            {"role": "user", "content": f"What does module {turn} print, and why? " * 3},
            {"type": "function_call", "call_id": f"c{turn}", "name": "read", "arguments": f'{{"path": "m{turn}.py"}}'},
            {"type": "function_call_output", "call_id": f"c{turn}", "output": listing},
            {"role": "assistant", "content": f"Module {turn} prints a running total. " * 10},
        ]
    return items


REQUEST: Json = {"store": False, "tools": [{"type": "function", "name": "read", "parameters": {"type": "object"}}]}
QUESTION: Json = {"role": "user", "content": "And the next one?"}


async def socket_turn(socket: ClientWebSocketResponse, body: Json) -> str:
    await socket.send_json({"type": "response.create"} | REQUEST | body)
    while (event := await socket.receive_json())["type"] != "response.completed":
        if event["type"] in ("error", "response.failed"):
            raise SystemExit(f"A turn failed: {event}")
    return str(event["response"]["id"])


async def http_turn(http: ClientSession, items: list[Json]) -> None:
    async with http.post("/v1/responses", json=REQUEST | {"stream": True, "input": items}) as reply:
        if "event: response.completed" not in await reply.text():
            raise SystemExit("A turn failed.")


async def cpu_ms(process: psutil.Process, turn: Callable[[], Awaitable[None]]) -> float:
    before = sum(process.cpu_times()[:2])
    for _ in range(REPEATS):
        await turn()
    return float(sum(process.cpu_times()[:2]) - before) / REPEATS * 1000


async def measure(process: psutil.Process, http: ClientSession) -> tuple[float, float]:
    """Both conversations grow by a short turn each time, so the model is sent the same by either way."""
    items = history()
    async with http.ws_connect("/v1/responses") as socket:
        last = await socket_turn(socket, {"input": items, "generate": False})

        async def over_socket() -> None:
            nonlocal last
            last = await socket_turn(socket, {"input": [QUESTION], "previous_response_id": last})

        async def over_http() -> None:
            items.append(QUESTION)
            await http_turn(http, items)
            items.append({"role": "assistant", "content": "".join(f"word{n} " for n in range(50))})

        return await cpu_ms(process, over_socket), await cpu_ms(process, over_http)


async def main() -> None:
    with tempfile.TemporaryDirectory() as data:
        async with model() as origin, server(FX_GATEWAY_BASE_URL=origin, FX_DATA_DIR=data) as (process, http):
            rounds = [await measure(psutil.Process(process.pid), http) for _ in range(ROUNDS)]
    socket, resent = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"CPU for a turn: {socket:.2f} ms over a socket, {resent:.2f} ms over HTTP, a ratio of {socket / resent:.2f}")


asyncio.run(main())
