"""How soon fx-agent starts, and its grep_files beside ripgrep, which must be on PATH."""

import asyncio
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from aiohttp import web
from harness import PROGRAM, free_port
from world import chat_chunk

AGENT = str(Path(PROGRAM).with_name("fx-agent"))
FILES, ROUNDS = 10_000, 30


def plant(root: Path) -> None:
    """Files of 300 lines, of which one in fifty has a needle."""
    chance = random.Random(1)
    lines = [f"    let value_{n} = compute({chance.random()});\n" for n in range(5000)]
    for n in range(FILES):
        file = root / f"crate{n % 40}/module{n % 23}/file{n}.rs"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(chance.choices(lines, k=300)) + ("needle();\n" if n % 50 == 0 else ""))


def milliseconds(command: list[str], folder: Path, variables: dict[str, str] | None = None) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return 1000 * (time.perf_counter() - began)


async def main(home: Path) -> None:
    asked: list[float] = []
    searches: list[float] = []

    async def model(request: web.Request) -> web.Response:
        """The time between its call and the agent's next request is the tool's."""
        last = (await request.json())["messages"][-1]
        if last["role"] == "tool":
            searches.append(1000 * (time.perf_counter() - asked[-1]))
            if "Matching lines: 200." not in last["content"]:
                raise web.HTTPBadRequest(text="Not every needle was found.")
            return web.Response(body=chat_chunk({"content": "Found."}, "stop"))
        call = {"id": "a", "function": {"name": "grep_files", "arguments": json.dumps({"pattern": "needle("})}}
        asked.append(time.perf_counter())
        return web.Response(body=chat_chunk({"tool_calls": [call]}, "tool_calls"))

    app, port, tree = web.Application(), free_port(), home / "tree"
    app.router.add_post("/v1/chat/completions", model)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    plant(tree)
    variables = {"HOME": str(home), "FX_MODEL": "m", "FX_GATEWAY_BASE_URL": f"http://127.0.0.1:{port}"}
    for command in ([AGENT, "--help"], [AGENT, "status"], ["/bin/true"]):
        times = [milliseconds(command, tree, variables) for _ in range(200)]
        print(f"{Path(command[0]).name} {' '.join(command[1:])}: {median(times):.1f} ms")
    ripgreps, turns = [], []
    for _ in range(ROUNDS):
        ripgreps.append(milliseconds(["rg", "--fixed-strings", "--line-number", "needle(", "."], tree))
        turns.append(await asyncio.to_thread(milliseconds, [AGENT, "ask", "Find it."], tree, variables))
    ours, theirs = median(searches), median(ripgreps)
    print(f"grep_files: {ours:.0f} ms. rg: {theirs:.0f} ms. That is {ours / theirs:.2f} times.")
    print(f"The whole `fx-agent ask` around it: {median(turns):.0f} ms.")
    await runner.cleanup()


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(scratch)))
