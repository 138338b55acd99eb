"""Knowledge-base search on real data.

knowledge.py growth FOLDER    SciFact in BEIR's form (github.com/allenai/scifact), once and ten times over
knowledge.py questions URL    The Python 3.11 documentation (Debian's python3-doc), served at URL
"""

import asyncio
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from harness import STORE, indexed, post, server


async def growth(data: Path, copies: int, scratch: Path) -> None:
    (scratch / "pages").mkdir()
    for page in map(json.loads, gzip.open(data / "corpus.jsonl.gz")):
        for copy in range(copies):
            text = page["text"].replace(". ", f" c{copy}. ")  # so that no two passages are the same
            (scratch / f"pages/{page['_id']}-{copy}.md").write_text(f"# {page['title']}\n\n{text}\n")
    began = time.perf_counter()
    async with server(0, FX_KB=f"{scratch}/pages", FX_DATA_DIR=f"{scratch}/data") as (process, http):
        await indexed(http)
        indexing, times = time.perf_counter() - began, []
        for line in (data / "queries.jsonl").read_text().splitlines()[:300]:
            began = time.perf_counter()
            await post(http, f"{STORE}/search", {"query": json.loads(line)["text"]})
            times.append((time.perf_counter() - began) * 1000)
        memory = psutil.Process(process.pid).memory_info().rss / 1e6
    disk = sum(file.stat().st_size for file in (scratch / "data/knowledge").rglob("*")) / 1e6
    print(f"x{copies}: indexed in {indexing:.1f} s, {disk:.0f} MB of disk, {memory:.0f} MB, {median(times):.1f} ms")


async def questions(url: str, scratch: str) -> None:
    lines = Path(__file__).with_name("python-docs-questions.tsv").read_text().splitlines()
    rows, right = [line.split("\t") for line in lines if not line.startswith("#")], 0
    async with server(0, FX_KB=url, FX_DATA_DIR=scratch) as (_, http):
        await indexed(http)
        for question, *sections in rows:
            hits = (await post(http, f"{STORE}/search", {"query": question, "max_num_results": 3}))["data"]
            right += any(hit["attributes"]["url"].endswith(tuple(sections)) for hit in hits)
    print(f"The right section is among the first three hits for {right} of {len(rows)} questions.")


match sys.argv[1:]:
    case ["growth", folder]:
        for times_over in (1, 10):
            with tempfile.TemporaryDirectory() as temporary:
                asyncio.run(growth(Path(folder), times_over, Path(temporary)))
    case ["questions", address]:
        with tempfile.TemporaryDirectory() as temporary:
            asyncio.run(questions(address, temporary))
    case _:
        sys.exit(__doc__)
