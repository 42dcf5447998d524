"""The servers that `benchmarks.proxy` measures against, each in a process of its own.

python -m benchmarks.proxy_ends upstream PORT
python -m benchmarks.proxy_ends bare PORT UPSTREAM FOLDER
"""

import asyncio
import json
import sqlite3
import sys

import aiohttp
from aiohttp import web

from doxa.cli.serve import keep_freed_memory
from tests.rig import strictness

NOTES_REQUEST = b"[strata-context: handoff notes request]"


def upstream():
    """Answers at once with the reply that it was last given, and keeps the prompt for whoever asks."""
    state = {"reply": b"{}", "delay": 0, "prompt": b""}

    async def prepare(http):
        state.update(reply=await http.read(), delay=float(http.query["delay"]), prompt=b"")
        return web.Response()

    async def last_prompt(http):
        body = json.loads(state["prompt"]) if state["prompt"] else None
        return web.Response(body=strictness.serialise(body) if body else b"")

    async def answer(http):
        body = await http.read()
        if NOTES_REQUEST in body[-20_000:]:
            return web.json_response({"choices": [{"message": {"role": "assistant", "content": "Notes."}}]})
        state["prompt"] = body
        if state["delay"]:
            await asyncio.sleep(state["delay"])
        # A real count would take longer than all that is measured. This is the transcripts' mean, by GPT-2.
        counted = b"%d" % (len(body) / 3.3)
        return web.Response(body=state["reply"].replace(b"777777", counted), content_type="application/json")

    return [web.post("/prepare", prepare), web.get("/prompt", last_prompt), web.post("/v1/{route:.*}", answer)]


def bare(url, folder):
    """Forwards the same body, and makes one commit as durable as doxa's. It tunes its allocator as doxa does."""
    keep_freed_memory()
    db = sqlite3.connect(f"{folder}/bare.sqlite3", isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (tail BLOB)")
    sessions = []

    async def forward(http):
        sessions[:] = sessions or [aiohttp.ClientSession(url)]
        body = await http.read()
        db.execute("INSERT INTO log VALUES (?)", [body[-1000:]])
        async with sessions[0].post(http.path, data=body) as answer:
            return web.Response(body=await answer.read(), content_type="application/json")

    return [web.post("/v1/{route:.*}", forward)]


if __name__ == "__main__":
    app = web.Application(client_max_size=2**30)
    app.add_routes({"upstream": upstream, "bare": bare}[sys.argv[1]](*sys.argv[3:]))
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=None, access_log=None)
