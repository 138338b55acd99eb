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
from world import world

Launch = tuple[list[str], dict[str, str]]


def fx_proxy(upstream: str, port: int, folder: str) -> Launch:
    return [PROGRAM], {
        "FX_LISTEN": f"127.0.0.1:{port}",
        "FX_DATA_DIR": folder,
        "FX_GATEWAY_BASE_URL": f"http://{upstream}",
        "FX_FETCH_ALLOW": upstream,
        "SEARCH_PROVIDER": "searxng",
        "SEARCH_BASE_URL": f"http://{upstream}",
    }


def fx_proxy_by_https(upstream: str, port: int, folder: str) -> Launch:
    """As with a hosted model: the general client, and the system's certificates beside the world's."""
    command, variables = fx_proxy(upstream, port, folder)
    trust = {"SSL_CERT_FILE": f"{folder}/world.pem", "SSL_CERT_DIR": "/etc/ssl/certs"}
    return command, {name: value.replace("http://", "https://") for name, value in variables.items()} | trust


def certificate(folder: str) -> str:
    path = f"{folder}/world.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=world -addext subjectAltName=IP:127.0.0.1"
    command = [*request.split(), "-addext", "basicConstraints=CA:FALSE", "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


def nginx(upstream: str, port: int, folder: str) -> Launch:
    scratch = "".join(f"{use}_temp_path {folder};" for use in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    relay = 'proxy_pass http://world; proxy_buffering off; proxy_http_version 1.1; proxy_set_header Connection "";'
    with open(f"{folder}/nginx.conf", "w") as config:
        config.write(f"daemon off; pid {folder}/pid; events {{ worker_connections 4096; }} http {{ {scratch}")
        config.write(f"access_log off; upstream world {{ server {upstream}; keepalive 64; }}")
        config.write(f"server {{ listen 127.0.0.1:{port}; location / {{ {relay} }} }} }}")
    return ["nginx", "-e", "/dev/null", "-c", config.name], {}


def agentic_api(upstream: str, port: int, folder: str) -> Launch:
    place = ["--gateway-host", "127.0.0.1", "--gateway-port", str(port)]
    return ["agentic-server", "--llm-api-base", f"http://{upstream}", *place], {
        "AGENTIC_API_HOME": folder,
        "AGENTIC_WEB_SEARCH_PROVIDER": "tavily",
        "AGENTIC_WEB_SEARCH_BASE_URL": f"http://{upstream}",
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
async def started(launch: Callable[[str, int, str], Launch], **settings: str) -> AsyncIterator[Subject]:
    """With a world of its own, and after five runs."""
    with (
        tempfile.TemporaryDirectory() as folder,
        world(certificate(folder) if launch is fx_proxy_by_https else None) as upstream,
        open(f"{folder}/log", "wb") as log,
    ):
        port = free_port()
        command, variables = launch(upstream, port, folder)
        variables |= {"PATH": os.environ["PATH"], "HOME": folder} | settings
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
