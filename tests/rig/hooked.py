"""A project whose clients call doxa's hooks, and what its commands then show."""

import json
from contextlib import contextmanager
from pathlib import Path

from doxa.memory.forget import remaining_blocks
from doxa.projects import project_of
from doxa.settings import Settings
from doxa.space import opened
from tests.rig.agent import Agent
from tests.rig.proxies import in_process
from tests.rig.sessions import Session


class Hooked:
    """`command` runs a doxa command in the project's folder."""

    def __init__(self, command, folder):
        self._command, self.folder = command, folder
        self.store, self.space = Path.home() / ".local/share/doxa", project_of(folder).space

    def run(self, *arguments, **options):
        result = self._command(*map(str, arguments), **options)
        assert result.exit_code == 0, result.output
        return result.stdout

    def hook(self, event, client="claude"):
        """What the model is told."""
        answer = json.loads(self.run("hook", client, input=json.dumps(event)) or "{}")
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def cursor(self, name, conversation, **fields):
        event = {"hook_event_name": name, "conversation_id": conversation, "workspace_roots": [str(self.folder)]}
        return self.hook(event | fields, "cursor")

    def session(self, name):
        return Session(self.folder.parent / f"{name}.jsonl")

    def talk(self, name, *texts):
        """A whole conversation, in which the user and the model take turns."""
        session = self.session(name)
        for number, text in enumerate(texts):
            session.reply(text) if number % 2 else session.user(text)
        self.hook(session.event("Stop"))
        return session

    def start(self, name="next"):
        return self.hook(self.session(name).event("SessionStart", source="startup"))

    @contextmanager
    def proxy(self, provider):
        """Gives a function that makes a client: Claude Code with this session id, or one that sends none."""

        def client(session="", protocol="messages"):
            agent = Agent(server.url, protocol)
            agent.headers = {"x-claude-code-session-id": session} if session else {}
            return agent

        with in_process(provider.url, self.store, space=self.space, window=provider.window) as server:
            yield client

    def threads(self):
        return json.loads(self.run("threads", "--json", "--limit", 1000))

    def pins(self):
        return [pin["text"] for pin in json.loads(self.run("pins", "--json"))]

    def blocks(self):
        with opened(Settings(space=self.space, embeddings="off")) as space, space.db.read() as tx:
            return list(remaining_blocks(tx, space.name))

    def texts(self, author=None):
        return [block.text for block in self.blocks() if author in (None, block.author)]
