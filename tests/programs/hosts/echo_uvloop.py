"""Talks to itself over loopback, runs a child, and blocks once in a timer."""

import asyncio
import sys
import time

import uvloop


async def echo(reader, writer):
    writer.write(await reader.readline())
    writer.close()


async def main():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"hello\n")
    print((await reader.read()).decode(), end="")
    print("child:", await (await asyncio.create_subprocess_shell("exit 3")).wait())
    asyncio.get_running_loop().call_later(0.01, time.sleep, 0.3)
    await asyncio.sleep(0.05)
    return 7


uvloop.install()
sys.exit(asyncio.run(main()))
