"""Good runs mixed with faults, against one server on PostgreSQL and one on SQLite. It fails if a promise breaks."""

import argparse
import asyncio
import json
import random
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from subjects import Subject, fx_proxy, started

CLIENTS = 12
MODELS = ["cites=3"] * 6 + ["pause=0.002", "then=drop", "then=stall", "search=fails", "fetch=html/200", "words=5000"]
READERS = ["whole"] * 6 + ["slow", "leaves"]
TERMINAL = ("response.completed", "response.incomplete", "response.failed")
# Connections that have been idle for 30 s are closed every 30 s, so one can last a minute.
SETTLE_SECONDS = 70


class Soak:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.outcomes: Counter[str] = Counter()
        self.acknowledged: list[str] = []
        self.broken: list[str] = []

    async def one_run(self, chance: random.Random) -> str:
        reader, stream = chance.choice(READERS), b""
        async with await self.subject.open(chance.choice(MODELS)) as reply:
            if reply.status != 200:
                return f"HTTP {reply.status}"
            while chunk := await reply.content.read(16384 if reader == "slow" else 1 << 20):
                stream += chunk
                if reader == "leaves":
                    reply.close()
                    return "left"
                await asyncio.sleep(0.05 if reader == "slow" else 0)
        kinds = [kind.decode() for kind in re.findall(rb"(?m)^event: (\S+)$", stream)]
        if sum(kind in TERMINAL for kind in kinds) != 1 or kinds[-1] not in TERMINAL:
            self.broken.append(f"a stream ended with {kinds[-3:]}")
            return "no single end"
        response = json.loads(stream.removesuffix(b"data: [DONE]\n\n").rsplit(b"\ndata: ", 1)[1])["response"]
        if response["status"] == "completed":
            self.acknowledged.append(response["id"])
        return "not stored" if "database" in str(response["error"]) else str(response["status"])

    async def load(self, seconds: float) -> None:
        async def client(chance: random.Random) -> None:
            while time.monotonic() < end:
                self.outcomes[await self.one_run(chance)] += 1
                await asyncio.sleep(0.2)

        end = time.monotonic() + seconds
        await asyncio.gather(*[client(random.Random(seed)) for seed in range(CLIENTS)])

    async def at_rest(self) -> dict[str, float]:
        await asyncio.sleep(SETTLE_SECONDS)
        metrics = dict(re.findall(r"(?m)^fx_(\w+) (\S+)$", await (await self.subject.http.get("/metrics")).text()))
        counts = {"files": self.subject.process.num_fds(), "MB": round(self.subject.resident_bytes() / 1e6)}
        return counts | {name: float(metrics[name]) for name in ("open_runs", "tasks")}

    async def run(self, name: str, minutes: float, outage: Callable[[], Awaitable[None]]) -> list[str]:
        """A first minute without outages fills the caches and the pools."""
        cold = await self.at_rest()
        await self.load(60)
        warm, load = await self.at_rest(), asyncio.create_task(self.load(minutes * 60))
        while not (await asyncio.wait([load], timeout=45))[0]:
            await outage()
            self.outcomes["outages"] += 1
            # A healthy run ends the soak unless it completes, so the server must have recovered.
            await asyncio.sleep(3)
            await self.subject.run("cites=3")
        load.result()
        for response in self.acknowledged:
            async with self.subject.http.get(f"/v1/responses/{response}") as reply:
                if (await reply.json()).get("status") != "completed":
                    self.broken.append(f"{response} was lost")
        end = await self.at_rest()
        print(f"{name}: {dict(self.outcomes)}\n  at the start {cold}\n  after a minute {warm}\n  at the end {end}")
        # The database's pool may be fuller or emptier, and the cache of searches holds 8 MiB.
        slack = {"files": 16, "MB": 16, "open_runs": 0, "tasks": 0}
        self.broken += [f"{what} grew" for what, more in slack.items() if end[what] > warm[what] + more]
        return self.broken if self.outcomes["not stored"] else [*self.broken, "no run met an outage"]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", required=True, metavar="URL")
    parser.add_argument("--stop", required=True, metavar="COMMAND", help="stops that PostgreSQL")
    parser.add_argument("--start", required=True, metavar="COMMAND", help="starts it again")
    parser.add_argument("--small-disk", required=True, type=Path, help="a file system of 1 to 4 GB, which is filled")
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    if shutil.disk_usage(options.small_disk).total > 4 << 30:
        parser.error("--small-disk is too large to fill. Mount a tmpfs")

    async def restart_database() -> None:
        for command, seconds in ((options.stop, 12), (options.start, 0)):
            await asyncio.to_thread(subprocess.run, shlex.split(command), check=True)
            await asyncio.sleep(seconds)

    def fill_disk() -> None:
        with tempfile.TemporaryFile(dir=options.small_disk, buffering=0) as ballast:
            with suppress(OSError):
                while ballast.write(bytes(1 << 20)):
                    pass
            time.sleep(12)

    async def soak(name: str, url: str, outage: Callable[[], Awaitable[None]]) -> list[str]:
        async with started(fx_proxy, FX_DATABASE_URL=url, FX_UPSTREAM_IDLE_SECONDS="2") as subject:
            return await Soak(subject).run(name, options.minutes, outage)

    with tempfile.TemporaryDirectory(dir=options.small_disk) as data:
        on_postgres, on_sqlite = await asyncio.gather(
            soak("PostgreSQL", options.postgres, restart_database),
            soak("SQLite", f"sqlite:{data}/fx.sqlite", lambda: asyncio.to_thread(fill_disk)),
        )
    if on_postgres or on_sqlite:
        raise SystemExit(f"Broken on PostgreSQL: {on_postgres[:10]}. On SQLite: {on_sqlite[:10]}")


if __name__ == "__main__":
    asyncio.run(main())
