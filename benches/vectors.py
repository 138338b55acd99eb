"""What search by meaning costs on a large base: time, memory, and how many of the truly nearest passages it finds.

vectors.py [PASSAGES]    200,000 by default. Their words and vectors are made up, and the vectors lie in clusters
"""

import asyncio
import re
import sys
import tempfile
import time
import zlib
from pathlib import Path
from statistics import mean, median, quantiles

import numpy as np
import psutil
from aiohttp import ClientSession, web
from aiohttp.typedefs import Handler
from harness import STORE, Json, indexed, post, serve, server
from made_up import random, words
from numpy.typing import NDArray

DIMENSIONS, CLUSTER_SIZE, PAGE_SIZE, QUERIES = 384, 200, 10, 200
LETTERS, DIGITS = str.maketrans("0123456789", "abcdefghij"), str.maketrans("abcdefghij", "0123456789")
Vectors = NDArray[np.float32]


def around(centres: Vectors, count: int) -> Vectors:
    """Unit vectors, with a cosine of about 0.5 between two of one cluster."""
    vectors: Vectors = centres[random.integers(len(centres), size=count)]
    vectors += random.standard_normal(vectors.shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


def query_word(number: int) -> str:
    """It has no digits, with which it would be searched as a code and not by its meaning."""
    return "query" + str(number).translate(LETTERS)


def embedder(known: dict[str, Vectors]) -> Handler:
    """A text that has `passage 7` or the word of query 7 gets that vector, and any other text one of its own."""

    def row(text: str) -> Json:
        if named := re.search(r"(passage |query)(\w+)", text):
            vector = known[named[1].strip()][int(named[2].translate(DIGITS))]
        else:
            vector = np.random.default_rng(zlib.crc32(text.encode())).standard_normal(DIMENSIONS)
        return {"embedding": vector.astype(float).round(6).tolist()}

    async def reply(request: web.Request) -> web.Response:
        return web.json_response({"data": [row(text) for text in (await request.json())["input"]]})

    return reply


async def search(http: ClientSession, query: str) -> set[int]:
    hits = (await post(http, f"{STORE}/search", {"query": query, "max_num_results": 10}))["data"]
    return {int(number) for hit in hits for number in re.findall(r"passage (\d+)", hit["content"][0]["text"])}


async def measure(label: str, settings: dict[str, str], questions: list[str], nearest: list[set[int]]) -> None:
    began, times = time.perf_counter(), []
    async with server(0, **settings) as (process, http):
        await indexed(http)
        ready = time.perf_counter() - began
        for question in questions:
            began = time.perf_counter()
            await search(http, question)
            times.append((time.perf_counter() - began) * 1000)
        memory = psutil.Process(process.pid).memory_info().rss / 1e6
        # No passage has the words of these queries, so only their vectors count.
        found = [len(await search(http, query_word(number)) & ten) / 10 for number, ten in enumerate(nearest)]
    figures = (
        f"ready in {ready:.1f} s, {memory:.0f} MB, {median(times):.1f} ms, {quantiles(times, n=20)[-1]:.1f} ms at p95"
    )
    print(f"{label}: {figures}" + (f", {mean(found):.1%} of the exact top ten" if found else ""), flush=True)


async def main(count: int, scratch: Path) -> None:
    centres = random.standard_normal((count // CLUSTER_SIZE + 1, DIMENSIONS), np.float32)
    known = {"passage": around(centres, count), "query": around(centres, QUERIES)}
    nearest = [set(np.argsort(known["passage"] @ query)[-10:].tolist()) for query in known["query"]]
    questions = [f"{query_word(number)} {words(8)}" for number in range(QUERIES)]
    (scratch / "pages").mkdir()
    for first in range(0, count, PAGE_SIZE):
        numbers = range(first, min(first + PAGE_SIZE, count))
        sections = (f"## {words(3)}\n\nThis is passage {number}. {words(60)}.\n\n" for number in numbers)
        (scratch / f"pages/{first}.md").write_text("".join(sections))
    async with serve("/v1/embeddings", embedder(known)) as url:
        hybrid = {"FX_EMBEDDING_MODEL": "m", "FX_EMBEDDING_URL": url}
        for name, own, exact in [("words", {}, []), ("hybrid", hybrid, nearest)]:
            settings = {"FX_KB": f"{scratch}/pages", "FX_DATA_DIR": f"{scratch}/{name}"} | own
            for start in ("first start", "restart"):
                await measure(f"{name}, {start}", settings, questions, exact)
        async with ClientSession(url) as http:
            began = time.perf_counter()
            for question in questions:
                await post(http, "/v1/embeddings", {"input": [question, "Each request has a second text."]})
            embedding = (time.perf_counter() - began) * 1000 / QUERIES
    stored = sum(file.stat().st_size for file in (scratch / "hybrid").glob("*.sqlite*"))
    print(f"The database has {stored / 1e6:.0f} MB. Of a hybrid search, the embedder takes {embedding:.1f} ms.")


with tempfile.TemporaryDirectory() as temporary:
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 200_000, Path(temporary)))
