"""How cost grows with the work, many open streams, and a stream's delay while documents are read."""

import asyncio
import re
import time
from collections.abc import Callable
from statistics import quantiles

from harness import allow_many_files
from subjects import Subject, fx_proxy, started

STREAMS = 10_000


def p99_ms(seconds: list[float]) -> float:
    return 1000 * quantiles(seconds, n=100)[98]


async def cpu_ms(subject: Subject, prompt: str, turns: int = 0) -> float:
    previous = None
    for _ in range(turns):
        stream = (await subject.run("An earlier turn.", previous_response_id=previous))[1]
        previous = "resp_" + stream.split(b"resp_")[1][:32].decode()
    runs, end, before = 0, time.monotonic() + 4, subject.cpu_seconds()
    while time.monotonic() < end:
        await subject.run(prompt, previous_response_id=previous)
        runs += 1
    return 1000 * (subject.cpu_seconds() - before) / runs


async def growth() -> None:
    print("| CPU for a run, ms | Usual | Ten times | A hundred times |\n| --- | --- | --- | --- |")
    cases: dict[str, Callable[[int], tuple[str, int]]] = {
        "An answer of 200 words": lambda times: (f"words={200 * times}", 0),
        "An answer of 200 words with 5 citations": lambda times: (f"words={200 * times} cites={5 * times}", 0),
        "A history of 3 turns": lambda times: ("A later turn.", 3 * times),
        "A page of 50 KB": lambda times: (f"fetch=html/{50 * times}", 0),
    }
    # Without room for the whole history, the run would end before it has searched.
    async with started(fx_proxy, FX_MAX_RUN_TOKENS="100000000") as subject:
        for name, case in cases.items():
            costs = [await cpu_ms(subject, *case(times)) for times in (1, 10, 100)]
            print(f"| {name} | {' | '.join(f'{cost:.3g}' for cost in costs)} |")


async def crowd() -> None:
    # A stream takes two of the server's files.
    count = min(STREAMS, (allow_many_files() - 300) // 2)
    async with started(fx_proxy) as subject:
        for done in range(0, count, 50):
            await asyncio.gather(*[subject.hold() for _ in range(min(50, count - done))])
        # Long enough for two rounds of heartbeats.
        waits, end = [], time.monotonic() + 22
        while (began := time.monotonic()) < end:
            await (await subject.http.get("/health")).read()
            waits.append(time.monotonic() - began)
            await asyncio.sleep(0.01)
        still_open = re.findall(r"fx_open_runs (\d+)", await (await subject.http.get("/metrics")).text())[-1]
        megabytes = subject.resident_bytes() / 1e6
        print(f"\n{still_open} open streams take {megabytes:.0f} MB. /health takes {p99_ms(waits):.1f} ms at p99.")


async def delays(subject: Subject) -> list[float]:
    """From the model's write of each chunk to our read of its delta."""
    found = []
    async with await subject.open("words=1500 pause=0.01 clock=1") as reply:
        async for line in reply.content:
            if stamp := re.search(rb'"delta":"at(\d+);', line):
                found.append((time.monotonic_ns() - int(stamp[1])) / 1e9)
    return found


async def while_reading() -> None:
    async with started(fx_proxy) as subject:
        quiet = await delays(subject)
        read: list[object] = []

        async def reader(path: str) -> None:
            while not timing.done():
                read.append(await subject.run(f"fetch={path}"))

        timing = asyncio.create_task(delays(subject))
        await asyncio.gather(*map(reader, ["html/5000", "pdf/200"] * 2))
        print(f"A delta takes {p99_ms(quiet):.1f} ms at p99, and {p99_ms(timing.result()):.1f} ms", end=" ")
        print(f"while {len(read)} pages of 5 MB and PDFs of 200 pages are read, four at a time.")


async def main() -> None:
    for measure in (growth, crowd, while_reading):
        await measure()


if __name__ == "__main__":
    asyncio.run(main())
