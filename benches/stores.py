"""What uploaded files cost: the time until they are searchable, and the memory of stores that nobody searches.

stores.py [FILES]    1,000 by default, and then ten times as many. Each has 50 KB of made-up words
"""

import asyncio
import sys
import tempfile
import time
from statistics import median

import psutil
from aiohttp import ClientSession, FormData
from harness import post, server
from made_up import words

FILE_BYTES, UPLOADS_AT_ONCE, BATCH_FILES, SMALL_STORES = 50_000, 5, 2000, 1000


def document(number: int, size: int) -> bytes:
    sections = (f"## {words(3)}\n\n{words(100)}.\n\n{words(100)}.\n\n" for _ in range(size // 800 + 1))
    return f"# file{number}x\n\n{''.join(sections)}"[:size].encode()


async def upload(http: ClientSession, content: bytes, slots: asyncio.Semaphore) -> str:
    form = FormData({"purpose": "assistants"})
    form.add_field("file", content, filename="file.md")
    async with slots, http.post("/v1/files", data=form) as reply:
        return str((await reply.json())["id"])


async def add(http: ClientSession, store: str, contents: list[bytes]) -> str:
    """Does what the SDK's `upload_and_poll` does, and gives the id of the last file."""
    slots = asyncio.Semaphore(UPLOADS_AT_ONCE)
    ids = await asyncio.gather(*(upload(http, content, slots) for content in contents))
    for first in range(0, len(ids), BATCH_FILES):
        batch = await post(http, f"{store}/file_batches", {"file_ids": ids[first : first + BATCH_FILES]})
        while batch["file_counts"]["in_progress"]:
            await asyncio.sleep(0.1)
            batch = await (await http.get(f"{store}/file_batches/{batch['id']}")).json()
    return ids[-1]


async def find(http: ClientSession, store: str, number: int, file: str) -> None:
    hits = (await post(http, f"{store}/search", {"query": f"file{number}x"}))["data"]
    if not hits or hits[0]["file_id"] != file:
        raise SystemExit("A file was not found.")


async def time_until_found(http: ClientSession, store: str, contents: list[bytes], last_number: int) -> float:
    began = time.perf_counter()
    await find(http, store, last_number, await add(http, store, contents))
    return time.perf_counter() - began


async def new_store(http: ClientSession) -> str:
    return f"/v1/vector_stores/{(await post(http, '/v1/vector_stores', {}))['id']}"


async def large_store(count: int) -> float:
    contents = [document(number, FILE_BYTES) for number in range(count + 5)]
    with tempfile.TemporaryDirectory() as folder:
        async with server(FX_DATA_DIR=folder) as (process, http):
            store, usage, searches = await new_store(http), psutil.Process(process.pid), []
            seconds = await time_until_found(http, store, contents[:count], count - 1)
            cpu, memory = sum(usage.cpu_times()[:2]), usage.memory_info().rss / 1e6
            one_more = [await time_until_found(http, store, [contents[n]], n) for n in range(count, count + 5)]
            for _ in range(50):
                began = time.perf_counter()
                await post(http, f"{store}/search", {"query": words(8)})
                searches.append((time.perf_counter() - began) * 1000)
    print(f"{count} files: searchable in {seconds:.1f} s, for {cpu:.1f} s of CPU and {memory:.0f} MB", end=". ")
    print(f"One more: {median(one_more):.2f} s, at most {max(one_more):.2f} s. A search: {median(searches):.1f} ms")
    return seconds


async def small_stores() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with server(FX_DATA_DIR=folder) as (process, http):
            usage = psutil.Process(process.pid)
            before = usage.memory_info().rss
            stores = [await new_store(http) for _ in range(SMALL_STORES)]
            files = [await add(http, store, [document(0, 2000)]) for store in stores]
            unsearched = usage.memory_info().rss
            for store, file in zip(stores, files, strict=True):
                await find(http, store, 0, file)
            added = [(after - before) // 1_000_000 for after in (unsearched, usage.memory_info().rss)]
    print(f"{SMALL_STORES} stores of one small file add {added[0]} MB, and {added[1]} MB once each has been searched")


async def main(count: int) -> None:
    few, many = await large_store(count), await large_store(10 * count)
    print(f"Ten times the files take {many / few:.1f} times as long")
    await small_stores()


asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
