import asyncio

import pytest

from doxa.errors import UpstreamError
from doxa.upstream.client import Upstream


@pytest.mark.parametrize("answers", [1, 0])
async def test_request_goes_again_only_if_an_old_connection_was_closed_under_it(answers):
    connections = []

    async def answer_then_hang_up(reader, writer):
        connections.append(writer)
        for _ in range(answers):
            await reader.readuntil(b"{}")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n7")
        await reader.read(1)
        writer.close()

    async with (
        await asyncio.start_server(answer_then_hang_up, "127.0.0.1", 0) as server,
        Upstream(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", 5) as upstream,
    ):
        if answers:
            assert [await upstream.probe("/x", {}, {}) for _ in range(3)] == [7, 7, 7]
        else:
            with pytest.raises(UpstreamError, match="broke off"):
                await upstream.probe("/x", {}, {})
            assert len(connections) == 1
