import json
import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from doxa import DoxaError
from doxa.wire import History, bodies

OLD = [{"role": "user", "content": f"{number} " + "x" * 10_000} for number in range(30)]


def whole(fields):
    history = fields["messages"]
    assert history.fingerprints == History.of(list(history)).fingerprints
    return json.loads(msgspec.json.encode(fields | {"messages": list(history)}))


@pytest.mark.parametrize("indent", [None, 2, 100])
def test_remembering_changes_no_result_as_a_history_grows_forks_and_is_edited(indent):
    splitter, chance, history = bodies.Splitter(), random.Random(0), list(OLD)
    for turn in range(60):
        history = [*history[: -chance.choice([1, 1, 1, 9])], *OLD[: chance.randrange(1, 9)], {"turn": turn}]
        if chance.random() < 0.1:
            history[chance.randrange(len(history))] = {"edited": turn}
        body = {"model": chance.choice("aaab"), "copy": history[: chance.choice([0, 0, 0, 99])]}
        body |= {"messages": history, "cap": turn}

        assert whole(splitter.split(json.dumps(body, indent=indent).encode(), "messages")) == body


def test_known_start_is_not_split_again_but_a_broken_end_is_still_refused(monkeypatch):
    splitter, longer = bodies.Splitter(), json.dumps({"messages": [*OLD, {"new": 1}]}).encode()
    splitter.split(json.dumps({"messages": OLD}).encode(), "messages")

    with monkeypatch.context() as patch:
        patch.delattr(bodies, "split")
        assert whole(splitter.split(longer, "messages")) == json.loads(longer)
    with pytest.raises(DoxaError, match="not a JSON object"):
        splitter.split(longer[:-1], "messages")


def test_forks_of_one_history_may_be_split_at_once():
    splitter = bodies.Splitter()
    forks = [
        {"messages": [*OLD, *({"fork": number % 5, "turn": n} for n in range(number % 40))]} for number in range(400)
    ]

    with ThreadPoolExecutor(8) as pool:
        split = pool.map(lambda body: whole(splitter.split(msgspec.json.encode(body), "messages")), forks)

    assert list(split) == forks
