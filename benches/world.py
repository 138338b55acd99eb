"""A scripted model, search engine and site, in a process of their own.

The model is reached by TLS, and pads its chunks so that no two are alike, as a hosted one does.

The prompt holds the script, as `name=value` words:

    words=200   the answer's length, one word a chunk       cites=0   source markers among them
    pause=0     seconds between chunks                      fetch=    a page to read in place of the search
    then=       `stall` or `drop` after five words          search=   `fails`
    clock=      1 for chunks that hold the time at which they were sent
"""

import asyncio
import json
import logging
import multiprocessing
import random
import re
import ssl
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from aiohttp import web
from harness import Json, allow_many_files, free_port, wait_for_port

SNIPPET = "The ferry to the island leaves at 06:42 and carries 120 cars. " * 4
SITE = web.AppKey("site", str)


@dataclass
class World:
    """The addresses are `host:port`."""

    model: str
    site: str
    authority_file: str


def script(body: str) -> dict[str, str]:
    return {"words": "200", "cites": "0", "pause": "0"} | dict(re.findall(r"\b([a-z]+)=([\w.:/-]+)", body))


def chat_chunk(delta: Json, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    chunk = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": [choice]}
    chunk |= {"obfuscation": uuid.uuid4().hex[: random.randint(4, 12)]}
    usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 10}} if finish else {}
    return f"data: {json.dumps(chunk | usage)}\n\n".encode() + (b"data: [DONE]\n\n" if finish else b"")


def answer(words: int, cites: int) -> list[str]:
    cited = {n * words // cites for n in range(cites)}
    return [f"word{n} " + (f"ferry [S{n % 6 + 1}]. " if n in cited else "") for n in range(words)]


@cache
def chat_answer(words: int, cites: int) -> list[bytes]:
    return [*(chat_chunk({"content": word}) for word in answer(words, cites)), chat_chunk({}, "stop")]


def responses_reply(item: Json, words: list[str]) -> list[bytes]:
    """agentic-api needs an upstream that speaks Responses. The first frame runs up to the first word."""
    item |= {"id": "item_UNIQUE", "status": "completed"}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    state = {"id": "resp_UNIQUE", "object": "response", "created_at": 0, "model": "m", "output": []}
    blank: Json = {"content": []} if words else {"arguments": ""}
    events: list[tuple[str, Json]] = [
        (kind, {"response": state | {"status": "in_progress"}}) for kind in ("created", "in_progress")
    ]
    events.append(("output_item.added", place | {"item": item | blank | {"status": "in_progress"}}))
    if words:
        part = item["content"][0]
        events.append(("content_part.added", place | {"part": part | {"text": ""}}))
        events += [("output_text.delta", place | {"delta": word}) for word in words]
        events += [("output_text.done", place | {"text": part["text"]}), ("content_part.done", place | {"part": part})]
    else:
        events.append(("function_call_arguments.delta", place | {"delta": item["arguments"]}))
        events.append(("function_call_arguments.done", place | {key: item[key] for key in ("name", "arguments")}))
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    events.append(("output_item.done", place | {"item": item}))
    events.append(("completed", {"response": state | {"status": "completed", "output": [item], "usage": usage}}))
    frames = []
    for number, (kind, fields) in enumerate(events):
        event = {"type": f"response.{kind}", "sequence_number": number} | fields
        frames.append(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
    return [b"".join(frames[:5]), *frames[5:]]


async def play(request: web.Request, frames: list[bytes], wanted: dict[str, str]) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    pause, then = float(wanted.get("pause", 0)), wanted.get("then")
    for frame in frames if pause and not then else [b"".join(frames[:5] if then else frames)]:
        is_stamped = "clock" in wanted and frame is not frames[-1]
        await response.write(chat_chunk({"content": f"at{time.monotonic_ns()};"}) if is_stamped else frame)
        await asyncio.sleep(pause)
    if then == "stall":
        await asyncio.sleep(900)
    if then == "drop" and request.transport:
        request.transport.abort()
    return response


async def chat(request: web.Request) -> web.StreamResponse:
    messages = (await request.json())["messages"]
    wanted = script(next(message["content"] for message in reversed(messages) if message["role"] == "user"))
    if messages[-1]["role"] == "tool":
        return await play(request, chat_answer(int(wanted["words"]), int(wanted["cites"])), wanted)
    unique = uuid.uuid4().hex
    name, arguments = "web_search", {"query": f"{wanted.get('search', 'works')} {unique}"}
    if "fetch" in wanted:
        name, arguments = "web_fetch", {"url": f"http://{request.app[SITE]}/{wanted['fetch']}?{unique}"}
    call = {"index": 0, "id": unique, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return await play(request, [chat_chunk({"tool_calls": [call]}), chat_chunk({}, "tool_calls")], {})


@cache
def responses_call() -> list[bytes]:
    call = {"type": "function_call", "call_id": "UNIQUE", "name": "web_search", "arguments": '{"query": "UNIQUE"}'}
    return responses_reply(call, [])


@cache
def responses_answer(length: int) -> list[bytes]:
    words = answer(length, 0)
    content = [{"type": "output_text", "text": "".join(words), "annotations": []}]
    return responses_reply({"type": "message", "role": "assistant", "content": content}, words)


async def responses(request: web.Request) -> web.StreamResponse:
    body, unique = await request.text(), uuid.uuid4().hex.encode()
    wanted = script(body) if "function_call_output" in body else {}
    frames = responses_answer(int(wanted["words"])) if wanted else responses_call()
    return await play(request, [frame.replace(b"UNIQUE", unique) for frame in frames], wanted)


async def search(request: web.Request) -> web.Response:
    hits = [{"url": f"https://example.com/{n}", "title": f"Hit {n}", "content": SNIPPET, "score": 1} for n in range(6)]
    return web.json_response({"results": hits}, status=500 if "fails" in request.query_string else 200)


@cache
def html(kilobytes: int) -> bytes:
    section = f"<section><h2>Crossings</h2><p>{SNIPPET}<a href='/times'>Times</a><p><b>{SNIPPET}</b></section>"
    return f"<title>Ferries</title><main>{section * (kilobytes * 1000 // len(section))}</main>".encode()


@cache
def pdf(pages: int) -> bytes:
    lines = "".join(f"({n}. {SNIPPET[:62]}) Tj 0 -14 Td " for n in range(45))
    drawing = f"BT /F1 11 Tf 60 740 Td {lines}ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{' '.join(f'{n + 5} 0 R' for n in range(pages))}]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
        f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        *["<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1 3 0 R>>>>>>"] * pages,
    ]
    file, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{file}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF\n".encode()


async def page(request: web.Request) -> web.Response:
    """`/html/KILOBYTES` or `/pdf/PAGES`."""
    make, kind = (pdf, "application/pdf") if request.match_info["kind"] == "pdf" else (html, "text/html")
    # A page cache that fills up would hide a leak.
    headers = {"content-type": kind, "cache-control": "no-store"}
    return web.Response(body=make(int(request.match_info["size"])), headers=headers)


def issue_certificate(folder: str) -> None:
    """Writes a private authority to `authority.pem`, and its certificate for 127.0.0.1 to `model.pem`."""
    request = "openssl req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split()
    signed = "-CA authority.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split()
    for name, more in (("authority", []), ("model", signed)):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.pem", "-out", f"{name}.pem"]
        subprocess.run([*request, *files, *more], cwd=folder, check=True, capture_output=True)


async def listen(model_port: int, site_port: int, certificate: str) -> None:
    app = web.Application(client_max_size=1 << 26)
    app[SITE] = f"127.0.0.1:{site_port}"
    app.router.add_post("/v1/chat/completions", chat)
    app.router.add_post("/v1/responses", responses)
    app.router.add_route("*", "/search", search)
    app.router.add_get("/{kind:html|pdf}/{size}", page)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    for port, context in ((model_port, tls), (site_port, None)):
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context, backlog=4096).start()
    await asyncio.Future()


def serve(model_port: int, site_port: int, certificate: str) -> None:
    allow_many_files()
    # Its clients leave in mid-reply on purpose.
    logging.getLogger("aiohttp.server").disabled = True
    asyncio.run(listen(model_port, site_port, certificate))


@contextmanager
def running_world(folder: str) -> Iterator[World]:
    issue_certificate(folder)
    model_port, site_port = free_port(), free_port()
    arguments = (model_port, site_port, f"{folder}/model.pem")
    process = multiprocessing.get_context("spawn").Process(target=serve, args=arguments)
    process.start()
    try:
        wait_for_port(site_port)
        yield World(f"127.0.0.1:{model_port}", f"127.0.0.1:{site_port}", f"{folder}/authority.pem")
    finally:
        process.kill()
        process.join()
