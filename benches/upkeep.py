"""`usage`, `show`, `backup` and `erase` on many stored responses, beside a server that is answering.

Takes the number of responses, a million by default, and needs about 6 GB of disk for that. With FX_DATABASE_URL set
to an empty PostgreSQL database, it uses that, through psql.
"""

import asyncio
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from aiohttp import ClientResponseError, ClientSession
from harness import PROGRAM, model, post, server

RESPONSES = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
# Copies of a real response with one sender, and of another with none, as an earlier release stored it.
COPY = """WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
INSERT INTO fx_turns (id, owner, expires_at, response, records, sender)
SELECT 'resp_' || {random}, owner, expires_at, response, records, {sender} FROM n, fx_turns WHERE id = '{id}'"""
# 400 days of 20 keys with 5 models each.
SPEND = """WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39999)
INSERT INTO fx_spending
SELECT {today} - i / 100, 'k' || (i % 20), 'm' || (i / 20 % 5), 25, 9999, 99, 999, 9, 99999 FROM n"""


def fill(url: str, anns: str, bobs: str) -> None:
    is_sqlite = url.startswith("sqlite:")
    random = "lower(hex(randomblob(16)))" if is_sqlite else "md5(random()::text)"
    statements = [
        COPY.format(count=RESPONSES // 100, random=random, sender="NULL", id=anns),
        COPY.format(count=RESPONSES - RESPONSES // 100, random=random, sender="sender", id=bobs),
        SPEND.format(today=int(time.time() // 86400)),
    ]
    for statement in statements:
        if is_sqlite:
            with closing(sqlite3.connect(url.removeprefix("sqlite:"), isolation_level=None)) as database:
                database.executescript(f"PRAGMA cache_size = -400000; {statement}; PRAGMA wal_checkpoint(TRUNCATE)")
        else:
            subprocess.run(["psql", "-q", url, "-c", statement], check=True)


async def beside_requests(http: ClientSession, settings: dict[str, str], *arguments: str) -> None:
    began, waits, failures = time.monotonic(), [0.0], 0
    command = await asyncio.create_subprocess_exec(PROGRAM, *arguments, env=settings, stdout=subprocess.DEVNULL)
    while command.returncode is None:
        asked = time.monotonic()
        try:
            await post(http, "/v1/responses", {"input": "When is high water?"})
        except ClientResponseError:
            failures += 1
        waits.append(time.monotonic() - asked)
        await asyncio.sleep(0.02)
    if command.returncode:
        raise SystemExit(f"{arguments[0]} failed.")
    print(
        f"{arguments[0]}: {time.monotonic() - began:.2f} s. "
        f"{failures} of {len(waits) - 1} requests failed, and the slowest took {max(waits):.2f} s"
    )


async def main() -> None:
    with tempfile.TemporaryDirectory() as data:
        url = os.environ.get("FX_DATABASE_URL", f"sqlite:{data}/fx.sqlite")
        async with model() as origin:
            settings = {
                "FX_GATEWAY_BASE_URL": origin,
                "FX_DATA_DIR": data,
                "FX_DATABASE_URL": url,
                "PROXY_API_KEY": "k",
            }
            async with server(0, **settings) as (_, http):
                http.headers["authorization"] = "Bearer k"
                ann, bob = [await post(http, "/v1/responses", {"input": "Hi", "user": u}) for u in ("ann", "bob")]
            fill(url, ann["id"], bob["id"])
            async with server(0, **settings) as (_, http):
                http.headers["authorization"] = "Bearer k"
                await beside_requests(http, settings, "usage")
                await beside_requests(http, settings, "show", bob["id"])
                if url.startswith("sqlite:"):
                    await beside_requests(http, settings, "backup", f"{data}/copy")
                    Path(data, "copy").unlink()
                await beside_requests(http, settings, "erase", "--key", "default", "--user", "ann", "--yes")


asyncio.run(main())
