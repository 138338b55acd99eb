"""The servers that are measured, and one run against any of them."""

import os
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import psutil
from aiohttp import ClientResponse, ClientSession, ClientTimeout, TCPConnector
from harness import PROGRAM, Json, free_port, wait_for_port
from world import World, running_world

Launch = tuple[list[str], dict[str, str]]


def fx_proxy(world: World, port: int, folder: str) -> Launch:
    return [PROGRAM], {
        "FX_LISTEN": f"127.0.0.1:{port}",
        "FX_DATA_DIR": folder,
        "FX_GATEWAY_BASE_URL": f"https://{world.model}",
        "FX_FETCH_ALLOW": world.site,
        "SEARCH_PROVIDER": "searxng",
        "SEARCH_BASE_URL": f"http://{world.site}",
    }


def nginx(world: World, port: int, folder: str) -> Launch:
    scratch = "".join(f"{use}_temp_path {folder};" for use in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    with open(f"{folder}/nginx.conf", "w") as config:
        config.write(f"""
            daemon off; pid {folder}/pid; events {{ worker_connections 4096; }}
            http {{
                {scratch} access_log off;
                proxy_buffering off; proxy_http_version 1.1; proxy_set_header Connection "";
                upstream model {{ server {world.model}; keepalive 64; }}
                upstream site {{ server {world.site}; keepalive 64; }}
                server {{
                    listen 127.0.0.1:{port};
                    location /v1 {{ proxy_pass https://model; }}
                    location /search {{ proxy_pass http://site; }}
                }}
            }}
        """)
    return ["nginx", "-e", "/dev/null", "-c", config.name], {}


def agentic_api(world: World, port: int, folder: str) -> Launch:
    place = ["--gateway-host", "127.0.0.1", "--gateway-port", str(port)]
    return ["agentic-server", "--llm-api-base", f"https://{world.model}", *place], {
        "AGENTIC_API_HOME": folder,
        "AGENTIC_WEB_SEARCH_PROVIDER": "tavily",
        "AGENTIC_WEB_SEARCH_BASE_URL": f"http://{world.site}",
        "TAVILY_API_KEY": "unused",
        "OTEL_SDK_DISABLED": "true",
        "SKIP_LLM_READY_CHECK": "true",
    }


@dataclass
class Subject:
    process: psutil.Popen
    http: ClientSession
    start_seconds: float
    is_relay: bool
    held: list[ClientResponse] = field(default_factory=list)

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(member.cpu_times()[:4]) for member in self.family())

    def resident_bytes(self) -> int:
        return sum(int(member.memory_info().rss) for member in self.family())

    async def open(self, prompt: str, **fields: object) -> ClientResponse:
        """A relay is sent the three exchanges that the others make themselves."""
        body: Json = {"model": "m", "stream": True}
        if not self.is_relay:
            body |= {"input": prompt, "tools": [{"type": "web_search"}]} | fields
            return await self.http.post("/v1/responses", json=body)
        body["messages"] = [{"role": "user", "content": prompt}]
        await (await self.http.post("/v1/chat/completions", json=body)).read()
        body["messages"].append({"role": "tool", "content": await (await self.http.get("/search")).text()})
        return await self.http.post("/v1/chat/completions", json=body)

    async def run(self, prompt: str, **fields: object) -> tuple[float, bytes]:
        """The seconds to the first word, and the stream."""
        began, first, stream = time.perf_counter(), 0.0, bytearray()
        async with await self.open(prompt, **fields) as reply:
            async for chunk in reply.content.iter_any():
                stream += chunk
                if not first and b"word0" in stream:
                    first = time.perf_counter() - began
        if (b"[DONE]" if self.is_relay else b"response.completed") not in stream or b'"status":"failed"' in stream:
            raise SystemExit(f"A run did not complete: {bytes(stream[-500:])!r}")
        return first, bytes(stream)

    async def hold(self) -> None:
        """A stream that has had its first words and waits for more."""
        reply, stream = await self.open("then=stall"), b""
        while b"word3" not in stream:
            stream += (more := await reply.content.readany())
            if not more:
                raise SystemExit(f"A stream could not be held: {stream[-500:]!r}")
        self.held.append(reply)


@asynccontextmanager
async def started(launch: Callable[[World, int, str], Launch], **settings: str) -> AsyncIterator[Subject]:
    """With a world of its own, and after five runs."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running_world(folder) as world,
        open(f"{folder}/log", "wb") as log,
    ):
        port = free_port()
        command, variables = launch(world, port, folder)
        variables |= {"PATH": os.environ["PATH"], "HOME": folder, "SSL_CERT_FILE": world.authority_file} | settings
        began = time.perf_counter()
        process = psutil.Popen(command, env=variables, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        try:
            wait_for_port(port)
            seconds, timeout = time.perf_counter() - began, ClientTimeout(sock_read=120)
            async with ClientSession(
                f"http://127.0.0.1:{port}", connector=TCPConnector(limit=0), timeout=timeout
            ) as http:
                subject = Subject(process, http, seconds, launch is nginx)
                for _ in range(5):
                    await subject.run("Warm up.")
                yield subject
                for reply in subject.held:
                    reply.close()
        finally:
            for member in [*process.children(recursive=True), process]:
                member.kill()
            process.wait()
