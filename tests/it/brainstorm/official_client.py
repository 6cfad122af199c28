"""Drives `pmb mcp` with the official client. usage: official_client.py PMB MODE"""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent


async def call(client: Client, tool: str, **arguments: str) -> Any:
    result = await client.call_tool(tool, arguments)
    content = result.content[0]
    assert isinstance(content, TextContent)
    value = json.loads(content.text)
    assert result.is_error == ("error" in value), value
    return value


async def main(pmb: str, mode: str) -> None:
    server = StdioServerParameters(command=pmb, args=["mcp"])
    async with Client(server, mode=mode) as client:
        has_handshake = client.protocol_version < "2026-07-28"
        assert has_handshake == (mode == "legacy"), client.protocol_version
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"add", "show", "done"} <= names, names
        added = await call(client, "add", workstream="w1", title="Typo", why="it shows")
        note = added["id"]
        assert (await call(client, "show", id=note))["title"] == "Typo"
        assert (await call(client, "done", id=note))["error"]["code"] == "no-evidence"
        await call(client, "done", id=note, evidence="looked at it")
        assert (await call(client, "show", id=note))["status"] == "done"


asyncio.run(main(*sys.argv[1:]))
