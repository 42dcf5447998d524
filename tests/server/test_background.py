import threading

from doxa.search.index import Index
from doxa.server import site
from tests.rig.agent import Agent
from tests.rig.provider import Provider
from tests.rig.proxies import in_process
from tests.rig.replies import Reply


def test_embedding_waits_while_the_engine_answers(tmp_path, monkeypatch):
    pauses, has_begun, waited = [], threading.Event(), []
    monkeypatch.setattr(site, "_LONGEST_PAUSE_SECONDS", 60)
    monkeypatch.setattr(Index, "embed_pending", lambda index, pause: (pauses.append(pause), has_begun.set()))

    def answer(request):
        batch.start()
        batch.join(0.2)
        waited.append(batch.is_alive())
        return Reply("Done.")

    with Provider(8192) as provider, in_process(provider.url, tmp_path) as proxy:
        agent = Agent(proxy.url, "chat")
        agent.ask("One.")
        assert has_begun.wait(30)
        batch = threading.Thread(target=pauses[0], daemon=True)
        provider.will(answer)
        agent.ask("Two.")
        batch.join(30)

    assert (waited, batch.is_alive()) == ([True], False)
