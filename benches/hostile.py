"""The cost of the worst inputs that we know, each against a fresh server on loopback, under a cap on memory.

It needs Linux. It fails if one input takes over 300 MB or 5 s of CPU. Arguments choose cases by a word of their names.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
from harness import PROGRAM, Json, free_port, wait_for_port
from world import chat_chunk, pdf

MB = 1 << 20
MEMORY_CAP = 2048 * MB
MAX_MEGABYTES, MAX_SECONDS = 300, 5


class Mock(BaseHTTPRequestHandler):
    """The model, the page that it fetches, and an MCP server. Each case sets what they send."""

    page = ("text/html", b"<p>The ferry carries 120 cars.")
    answer = b""
    mcp_reply = ("text/event-stream", b"")

    def reply(self, content_type: str, body: bytes, status: int = 200) -> None:
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self) -> None:
        self.reply(*self.page) if self.path == "/page" else self.reply("text/plain", b"", 404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/mcp":
            self.serve_mcp(request)
        elif request["messages"][-1]["content"] == "Fetch.":
            arguments = json.dumps({"url": f"http://{self.headers['host']}/page", "find": "ferry"})
            call = {"id": "1", "function": {"name": "web_fetch", "arguments": arguments}}
            self.reply("text/event-stream", chat_chunk({"tool_calls": [call]}, "tool_calls"))
        else:
            self.reply("text/event-stream", self.answer + chat_chunk({"content": " Done."}, "stop"))

    def serve_mcp(self, message: Json) -> None:
        if message.get("method") == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "m", "version": "1"}}
            self.reply(
                "application/json", json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode()
            )
        elif message.get("method") == "tools/list":
            self.reply(self.mcp_reply[0], self.mcp_reply[1].replace(b'"ID"', json.dumps(message["id"]).encode()))
        else:
            self.reply("text/plain", b"", 202)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Client:
    def __init__(self, port: int, mock: str) -> None:
        self.url, self.mock = f"http://127.0.0.1:{port}/v1/responses", mock

    def send(self, **body: object) -> str:
        """The status, and the end of the reply."""
        request = urllib.request.Request(self.url, json.dumps(body, separators=(",", ":")).encode())
        try:
            with urllib.request.urlopen(request, timeout=120) as reply:
                self.reply = reply.read()
            return "failed" if b"event: response.failed" in self.reply else "200"
        except urllib.error.HTTPError as refusal:
            return f"{refusal.code} {json.load(refusal)['error']['message'][:70]}"
        except OSError as error:
            return str(error)

    def last_id(self) -> str:
        return str(json.loads(self.reply)["id"])


Case = Callable[[Client], str]


def nested(count: int, leaf: object) -> list[object]:
    for _ in range(20):
        leaf = {"": leaf} if isinstance(leaf, dict) else [leaf]
    return [leaf] * (count // 21)


def message(text: str, **more: object) -> Json:
    return {"role": "user", "content": text} | more


def references(count: int) -> Case:
    def case(client: Client) -> str:
        client.send(input="a" * MB)
        with urllib.request.urlopen(f"{client.url}/{client.last_id()}/input_items") as reply:
            return client.send(input=[{"type": "item_reference", "id": json.load(reply)["last_id"]}] * count)

    return case


def chain(client: Client) -> str:
    client.send(input="a" * 17 * MB)
    return client.send(input="And?", previous_response_id=client.last_id())


def many_at_once(client: Client) -> str:
    with ThreadPoolExecutor(24) as pool:
        return " ".join(set(pool.map(lambda _: client.send(input="a" * (20 * MB - 1000)), range(24))))


def page(content_type: str, make: Callable[[], str | bytes]) -> Case:
    def case(client: Client) -> str:
        body = make()
        Mock.page = (content_type, body.encode() if isinstance(body, str) else body)
        status = client.send(input="Fetch.")
        return f"{status}, the fetch {json.loads(client.reply)['output'][0]['status']}" if status == "200" else status

    return case


def reply(text: str, chunks: int = 1) -> Case:
    def case(client: Client) -> str:
        Mock.answer = chat_chunk({"content": text}) * chunks
        return client.send(input="Fetch.", stream=True)

    return case


def mcp(content_type: str, make: Callable[[], str]) -> Case:
    def case(client: Client) -> str:
        Mock.mcp_reply = (content_type, make().encode())
        return client.send(input="Hi", tools=[{"type": "mcp", "server_label": "m", "server_url": f"{client.mock}/mcp"}])

    return case


def listing(values: int) -> str:
    tool = {"name": "t", "inputSchema": {"type": "object", "x": nested(values, 0)}}
    return json.dumps({"jsonrpc": "2.0", "id": "ID", "result": {"tools": [tool]}}, separators=(",", ":"))


def schema_bomb(client: Client) -> str:
    levels: Json = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 8} for n in range(30)}
    schema = {"$defs": levels | {"d30": {"type": "array"}}, "$ref": "#/$defs/d0"}
    Mock.answer = chat_chunk({"content": "{}"})
    return client.send(input="Hi", text={"format": {"type": "json_schema", "name": "s", "schema": schema}})


HTML, MARKDOWN = "text/html", "text/markdown"
PING = 'data: {"jsonrpc":"2.0","id":1,"method":"ping"}\n\n'
CASES: dict[str, Case] = {
    "request: 20 MiB of text": lambda client: client.send(input="a" * (20 * MB - 1000), stream=True),
    "request: 20 MiB of instructions": lambda client: client.send(
        input="Hi", instructions="a" * (20 * MB - 1000), stream=True
    ),
    "request: nested objects in an item": lambda client: client.send(input=[message("Hi", x=nested(145_000, {}))]),
    "request: nested objects in a tool": lambda client: client.send(
        input="Hi", stream=True, tools=[{"type": "function", "name": "f", "parameters": {"x": nested(145_000, {})}}]
    ),
    "request: 16,000 items": lambda client: client.send(input=[message("a" * 1280)] * 16_000),
    "request: 16 references to 1 MiB": references(16),
    "request: 1,000 references to 1 MiB": references(1000),
    "request: a chain of 17 MiB": chain,
    "request: a schema that multiplies": schema_bomb,
    "page: a long base": page(
        HTML, lambda: f"<base href=/{'a' * 2000}/>" + "".join(f"<a href={n}>x</a> " for n in range(MB // 4))
    ),
    "page: reopened tags": page(HTML, lambda: "<p>" + "".join(f"<b a{n} b c d e f>" for n in range(400)) + "<p>x" * MB),
    "page: many elements": page(HTML, lambda: "<p a b>x" * MB),
    "page: many attributes": page(HTML, lambda: "<p " + " ".join(f"a{n}" for n in range(MB)) + ">x"),
    "page: deep and hidden": page(HTML, lambda: "<div hidden><pre>a</pre>" * 140 + "<p>x" * MB),
    "page: spans": page(HTML, lambda: "<table>" + "<tr><th colspan=99>a<td>b" * MB),
    "page: indented code": page(HTML, lambda: "<blockquote>" * 20 + "<pre>" + "a\n" * 4 * MB),
    "page: nested Markdown": page(MARKDOWN, lambda: ">" * 20 * MB),
    "page: Markdown of headings": page(MARKDOWN, lambda: "# a\n" * 5 * MB),
    "page: Markdown of marks": page(MARKDOWN, lambda: "<!-- `a`*b*[c](d)" * MB),
    "page: distinct words": page("text/plain", lambda: os.urandom(9 * MB).hex(" ", 4)),
    "page: a CSV file of cells": page("text/csv", lambda: "a,b\n" * 5 * MB),
    "page: a PDF of 500 pages": page("application/pdf", lambda: pdf(500)),
    "reply: markers": reply("The ferry carries cars [S1]" * 150_000),
    "reply: markers in brackets": reply("[" + "[S9]" * 1_000_000),
    "reply: open images": reply("![" * 2_000_000),
    "reply: tags": reply("a<" * 2_000_000),
    "reply: blank lines": reply("\n", 500_000),
    "reply: sentences": reply("The ferry carries 120 cars. " * 140_000),
    "MCP: pings": mcp("text/event-stream", lambda: PING * 500_000),
    "MCP: nested lists in a stream": mcp("text/event-stream", lambda: f"data: {listing(145_000)}\n\n"),
    "MCP: nested lists as JSON": mcp("application/json", lambda: listing(500_000)),
    "together: 24 requests of 20 MiB": many_at_once,
}


def measure(case: Case, mock: str, folder: str) -> tuple[float, float, str]:
    """The server's peak in megabytes, the CPU seconds of it and its children, and the outcome."""
    Mock.page, Mock.answer = (HTML, b"<p>The ferry carries 120 cars."), b""
    port = free_port()
    variables = {"FX_LISTEN": f"127.0.0.1:{port}", "FX_DATA_DIR": folder, "DEFAULT_MODEL": "m"}
    variables |= {"FX_GATEWAY_BASE_URL": mock, "FX_FETCH_ALLOW": mock.removeprefix("http://")}
    server = psutil.Popen([PROGRAM], env=variables, stderr=subprocess.DEVNULL)
    try:
        server.rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        server.rlimit(resource.RLIMIT_CPU, (30, 30))
        wait_for_port(port)
        outcome = case(Client(port, mock))
        _, alive, peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")
        return int(peak.split()[0]) * 1024 / 1e6 if alive else float("inf"), sum(server.cpu_times()[:4]), outcome
    finally:
        server.kill()
        server.wait()


def main() -> None:
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    too_costly = []
    for name, case in CASES.items():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            megabytes, seconds, outcome = measure(case, f"http://127.0.0.1:{mock.server_port}", folder)
        print(f"{name:38} {megabytes:5.0f} MB {seconds:5.1f} s  {outcome}", flush=True)
        if case is not many_at_once and (megabytes > MAX_MEGABYTES or seconds > MAX_SECONDS):
            too_costly.append(name)
    if too_costly:
        raise SystemExit(f"Too costly: {too_costly}")


if __name__ == "__main__":
    main()
