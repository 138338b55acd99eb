"""The official MCP client against both of our transports."""

import asyncio
import sys
import tempfile

from mcp import Client, StdioServerParameters


async def check(server: str | StdioServerParameters, tool: str, query: str, expected: str) -> None:
    async with Client(server) as client:
        assert tool in [listed.name for listed in (await client.list_tools()).tools]
        assert expected in str((await client.call_tool(tool, {"query": query})).content)
        assert (await client.call_tool(tool, {})).is_error


url, program, docs = sys.argv[1:]
asyncio.run(check(f"{url}/mcp", "web_search", "tides", "tide table"))
with tempfile.TemporaryDirectory() as data:
    stdio = StdioServerParameters(command=program, args=["mcp", "--kb", docs], env={"FX_DATA_DIR": data})
    asyncio.run(check(stdio, "knowledgebase_search", "Ollama", "11434"))
