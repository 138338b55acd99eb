"""A release build of the server, and a loopback model for it to talk to."""

import asyncio
import json
import os
import resource
import socket
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import ClientError, ClientSession, web
from aiohttp.typedefs import Handler

PROGRAM = os.environ.get("FX_PROXY_BIN", str(Path(__file__).parent.parent / "target/release/fx-proxy"))
STORE = "/v1/vector_stores/default"
Json = dict[str, Any]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(port: int) -> None:
    for _ in range(20_000):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.001)
    raise SystemExit(f"Nothing listens on port {port}.")


def allow_many_files() -> int:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most


@asynccontextmanager
async def serve(path: str, handler: Handler) -> AsyncIterator[str]:
    """Answers posts to `path` on a free port, and gives the origin."""
    app, port = web.Application(), free_port()
    app.router.add_post(path, handler)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def model(pause: float = 0) -> AsyncIterator[str]:
    """Answers every request with 50 words, `pause` seconds apart."""

    async def reply(request: web.Request) -> web.StreamResponse:
        await request.read()
        words = [{"delta": {"content": f"word{n} "}} for n in range(50)]
        frames = [f"data: {json.dumps({'choices': [c]})}\n\n".encode() for c in [*words, {"finish_reason": "stop"}]]
        if not pause:
            return web.Response(body=b"".join(frames))
        response = web.StreamResponse()
        await response.prepare(request)
        for frame in frames:
            await response.write(frame)
            await asyncio.sleep(pause)
        return response

    async with serve("/v1/chat/completions", reply) as origin:
        yield origin


@asynccontextmanager
async def server(port: int = 0, **settings: str) -> AsyncIterator[tuple[subprocess.Popen[bytes], ClientSession]]:
    """The process and a client for it. The process is killed at the end."""
    address = f"127.0.0.1:{port or free_port()}"
    environment = {"FX_LISTEN": address, "DEFAULT_MODEL": "m", "SEARCH_PROVIDER": "none"} | settings
    process = subprocess.Popen([PROGRAM], env=environment, stderr=subprocess.DEVNULL)
    try:
        async with ClientSession(f"http://{address}", raise_for_status=True) as http:
            while True:
                try:
                    await http.get("/ready")
                    break
                except ClientError:
                    if process.poll() is not None:
                        raise SystemExit("The server did not start. Run it by hand to see why.") from None
                    await asyncio.sleep(0.005)
            yield process, http
    finally:
        process.kill()
        process.wait()


async def post(http: ClientSession, path: str, body: Json) -> Json:
    async with http.post(path, json=body) as reply:
        return dict(await reply.json())


async def indexed(http: ClientSession) -> None:
    while (status := (await (await http.get(STORE)).json())["status"]) == "in_progress":
        await asyncio.sleep(0.1)
    if status != "completed":
        raise SystemExit("The knowledge base could not be indexed.")
