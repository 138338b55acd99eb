"""Two replicas behind deploy/nginx.conf, restarted in turn under load. Usage: replicas.py POSTGRES_URL"""

import asyncio
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from aiohttp import ClientError, ClientSession
from harness import free_port, model, server

RESTARTS = 10


def start_nginx(folder: Path, ports: list[int]) -> subprocess.Popen[bytes]:
    site = (Path(__file__).parent.parent / "deploy/nginx.conf").read_text()
    for usual, port in zip(("8080", "8787", "8788"), ports, strict=True):
        site = site.replace(f":{usual}", f":{port}")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"daemon off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary}\n{site} }}"
    (folder / "nginx.conf").write_text(config)
    return subprocess.Popen(["nginx", "-e", "/dev/null", "-c", folder / "nginx.conf"])


async def converse(port: int, outcomes: Counter[str], done: asyncio.Event) -> None:
    """Each stream follows up the one before, which either replica may have stored."""
    previous = None
    async with ClientSession(f"http://127.0.0.1:{port}", headers={"authorization": "Bearer key"}) as http:
        while not done.is_set():
            try:
                body = {"input": "?", "stream": True, "previous_response_id": previous}
                text = await (await http.post("/v1/responses", json=body, raise_for_status=True)).text()
                previous = "resp_" + text.split("resp_")[1][:32]
                outcomes[text.rsplit("event: ", 1)[1].split()[0]] += 1
            except ClientError as error:
                outcomes[type(error).__name__] += 1
                await asyncio.sleep(0.1)


async def main(database: str, folder: Path) -> None:
    ports, done = [free_port() for _ in range(3)], asyncio.Event()
    outcomes: Counter[str] = Counter()
    nginx = start_nginx(folder, ports)
    try:
        async with model(pause=0.02) as upstream:
            settings = {"FX_GATEWAY_BASE_URL": upstream, "FX_DATABASE_URL": database, "PROXY_API_KEY": "key"}
            replicas = [server(port, **settings) for port in ports[1:]]
            processes = [(await replica.__aenter__())[0] for replica in replicas]
            clients = asyncio.gather(*[converse(ports[0], outcomes, done) for _ in range(32)])
            for turn in range(RESTARTS):
                await asyncio.sleep(1.3)
                processes[turn % 2].terminate()
                outcomes[f"exit {await asyncio.to_thread(processes[turn % 2].wait)}"] += 1
                await replicas[turn % 2].__aexit__(None, None, None)
                replicas[turn % 2] = server(ports[1 + turn % 2], **settings)
                processes[turn % 2] = (await replicas[turn % 2].__aenter__())[0]
            done.set()
            await clients
            for replica in replicas:
                await replica.__aexit__(None, None, None)
    finally:
        nginx.terminate()
    print(dict(outcomes))


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(sys.argv[1], Path(scratch)))
