"""What one searched, streamed and stored answer costs, beside nginx and agentic-api. `run` installs the latter."""

import asyncio
import time
from collections.abc import Callable
from statistics import median

from harness import allow_many_files
from subjects import Launch, Subject, agentic_api, fx_proxy, nginx, started
from world import World

ROUNDS, SECONDS, STREAMS = 3, 6, 300


async def under_load(subject: Subject, prompt: str, clients: int) -> tuple[float, float]:
    """CPU for a run, and the median wait for its first word, in milliseconds."""
    waits, end, before = [], time.monotonic() + SECONDS, subject.cpu_seconds()

    async def client(number: int) -> None:
        await asyncio.sleep(number / 33)
        while time.monotonic() < end:
            waits.append((await subject.run(prompt))[0])

    await asyncio.gather(*map(client, range(clients)))
    await asyncio.sleep(0.3)
    return 1000 * (subject.cpu_seconds() - before) / len(waits), 1000 * median(waits)


async def measure(launch: Callable[[World, int, str], Launch]) -> dict[str, float]:
    async with started(launch) as subject:
        idle = subject.resident_bytes()
        await asyncio.gather(*[subject.hold() for _ in range(STREAMS)])
        each = (subject.resident_bytes() - idle) / STREAMS
    async with started(launch) as subject:
        return {
            "First word, alone, ms": (await under_load(subject, "pause=0", 1))[1],
            "CPU for a run, chunks at once, ms": (await under_load(subject, "pause=0", 16))[0],
            "CPU for a run, 100 chunks a second, ms": (await under_load(subject, "pause=0.01", 32))[0],
            f"Memory for each of {STREAMS} open streams, KB": each / 1e3,
            "Idle memory, MB": idle / 1e6,
            "Start, ms": 1000 * subject.start_seconds,
        }


async def main() -> None:
    allow_many_files()
    launches = (fx_proxy, nginx, agentic_api)
    rounds = [[await measure(launch) for launch in launches] for _ in range(ROUNDS)]
    print("| | fx-proxy | nginx | agentic-api | To nginx | To agentic-api |")
    print("| --- " * 6 + "|")
    for figure in rounds[0][0]:
        ours, *peers = [median(columns[at][figure] for columns in rounds) for at in range(len(launches))]
        cells = [f"{value:.3g}" for value in (ours, *peers)] + [f"{ours / peer:.2f}" for peer in peers]
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    asyncio.run(main())
