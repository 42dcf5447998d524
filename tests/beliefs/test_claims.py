from datetime import UTC, date, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doxa import DoxaError, Memory

REACH = "reach(X,Y) :- current(X, calls, Y). reach(X,Z) :- reach(X,Y), current(Y, calls, Z)."


def texts(claims):
    return sorted(map(str, claims))


def hosts(memory, **when):
    return [row["H"] for row in memory.query("current(db, host, H)", **when)]


def test_conclusion_with_a_second_support_survives_a_retraction(memory):
    memory.observe("a --is--> 1\nb --is--> 2")
    memory.observe("c --is--> 3", because=["a --is--> 1"])
    memory.observe("c --is--> 3", because=["b --is--> 2"])
    memory.observe("c --is--> 3")
    assert texts(memory.retract("a --is--> 1").removed) == ["a --is--> 1"]
    assert texts(memory.retract("b --is--> 2").removed) == ["b --is--> 2", "c --is--> 3"]
    assert texts(memory.observe("c --is--> 3").held) == ["c --is--> 3"]
    assert texts(memory.observe("a --is--> 1", reaffirm=True).added) == ["a --is--> 1", "c --is--> 3"]


def test_claim_cannot_hold_itself_up_through_rules(memory):
    memory.add_rules(REACH)
    memory.observe("a --calls--> b\nb --calls--> c")
    memory.observe("a --calls--> c", because=["reach(a, c)"])
    assert texts(memory.retract("a --calls--> b").removed) == ["a --calls--> b", "a --calls--> c"]


def test_claim_falls_when_a_negated_premise_appears(memory):
    memory.add_rules("safe(X) :- current(X, is, lib), !current(X, has, _).")
    memory.observe("zlib --is--> lib")
    memory.observe("release --is--> ready", because=["safe(zlib)"])
    assert texts(memory.observe("zlib --has--> cve").removed) == ["release --is--> ready"]
    assert "blocks" in str(memory.why("release --is--> ready"))
    assert texts(memory.retract("zlib --has--> cve").added) == ["release --is--> ready"]
    assert "undo its own premise" in str(memory.observe("zlib --has--> audit", because=["safe(zlib)"]))
    assert memory.query("current(release, is, ready)") == [{}]


def test_echo_is_held_until_something_new_vouches_for_it(memory):
    old_block = memory.record("the wiki says alpha")
    memory.observe("wiki --says--> alpha\ndb --host--> alpha")
    memory.retract("db --host--> alpha", "the wiki is stale")
    for arguments in ({}, {"because": ["wiki --says--> alpha", old_block]}, {"since": "2001-01-01"}):
        change = memory.observe("DB --Host--> ALPHA", **arguments)
        assert texts(change.held) == ["db --host--> alpha"]
        assert "the wiki is stale" in str(change)
    assert memory.observe("db --host--> alpha", because=[memory.record("ping: alpha", at="2001-01-01")]).added
    memory.retract("db --host--> alpha")
    assert memory.observe("db --host--> alpha", since=datetime.now(UTC)).added


def test_reverts_walk_back_and_restore_conclusions(memory):
    memory.observe("db --host--> alpha")
    memory.observe("app --uses--> alpha", because=["db --host--> alpha"])
    memory.correct("db --host--> beta")
    memory.observe("app --uses--> beta", because=["db --host--> beta"])
    memory.correct("db --host--> gamma")
    assert texts(memory.revert().added) == ["app --uses--> beta", "db --host--> beta"]
    change = memory.revert("the db's hosts")
    assert texts(change.added) == ["app --uses--> alpha", "db --host--> alpha"]
    assert texts(change.removed) == ["app --uses--> beta", "db --host--> beta"]
    assert [value.object for value in memory.history("db", "host")] == ["alpha", "beta", "gamma", "beta", "alpha"]
    with pytest.raises(DoxaError, match="nothing to revert"):
        memory.revert()


def test_ambiguous_revert_names_the_candidates_and_changes_nothing(memory):
    memory.observe("db --host--> alpha\ncache --host--> red\nqueue --host--> q1")
    memory.correct("db --host--> beta\ncache --host--> blue")
    for target in ("host", "queue host", "the queue's host", "weather"):
        with pytest.raises(DoxaError, match="cache host; db host"):
            memory.revert(target)
    assert hosts(memory) == ["beta"]


def test_undeclared_slot_shows_its_other_values_newest_first(memory, beliefs):
    for value in ("tabs", "spaces"):
        memory.observe(f"code --indent--> {value}")
    assert "newest first: two, spaces, tabs" in str(memory.observe("code --indent--> two"))
    assert "code --indent--> two (newest of 3 values" in beliefs.brief(200)


def test_late_observation_lands_at_its_place_in_time(memory):
    memory.observe("host --cardinality--> one")
    memory.observe("db --host--> alpha", since="2024-01-01")
    memory.observe("app --uses--> alpha", because=["db --host--> alpha"], since="2024-01-01")
    memory.observe("db --host--> gamma", since=date(2024, 3, 1))
    before = datetime.now(UTC)
    assert not memory.observe("db --host--> beta", since="2024-02-01T02:00+02:00").added
    days = ("2023-12-31", "2024-01-31", "2024-02-01", "2024-03-01")
    assert [hosts(memory, at=day) for day in days] == [[], ["alpha"], ["beta"], ["gamma"]]
    assert [bool(memory.query("current(app, uses, _)", at=day)) for day in days] == [False, True, False, False]
    assert hosts(memory, at="2024-02-15", known_at=before) == ["alpha"]
    assert memory.query("edge(db, host, beta, F, T, _)") == [{"F": "2024-02-01", "T": "2024-03-01"}]
    memory.revert()
    assert hosts(memory) == ["beta"]


def test_claims_start_and_fall_as_time_passes(memory, monkeypatch):
    memory.add_rules("valid(X) :- current(X, expires, D), now(T), T < D.")
    memory.observe("host --cardinality--> one\ndb --host--> alpha\ncert --expires--> 2200-01-01")
    memory.observe("site --is--> up", because=["valid(cert)"])
    memory.observe("db --host--> beta", since="2100-01-01")
    assert hosts(memory) == ["alpha"]
    for year, site in ((2150, [{}]), (2250, [])):
        monkeypatch.setattr("time.time_ns", lambda year=year: int(datetime(year, 1, 1).timestamp()) * 10**9)
        assert (hosts(memory), memory.query("current(site, is, up)")) == (["beta"], site)


def test_alias_merges_two_names_until_it_is_retracted(memory):
    memory.add_rules("hosted(H) :- current(pg, host, H).")
    memory.observe("db --host--> alpha")
    assert memory.observe("pg --alias_of--> db").derived == ["hosted(alpha)"]
    assert memory.query("current(pg, alias_of, X)") == [{"X": "db"}]
    assert texts(memory.correct("pg --host--> beta").removed) == ["db --host--> alpha"]
    assert memory.observe("pg --host--> alpha").held
    assert hosts(memory) == ["beta"]
    memory.retract("pg --alias_of--> db")
    assert (hosts(memory), memory.query("hosted(H)")) == ([], [{"H": "beta"}])


def test_only_canonical_numbers_and_dates_are_typed(memory):
    memory.observe("\n".join(f"x --v--> {value}" for value in ("007", "1.10", "9", "10", "1.5", '"12"', "2024-05-01")))
    assert [row["V"] for row in memory.query("current(x, v, V), V > 2")] == [9, 10]
    assert memory.query("current(x, v, V), V < 2024-05-01T01:00") == [{"V": "2024-05-01"}]
    assert {row["V"] for row in memory.query("current(x, v, V)")} >= {"007", "1.10", "12"}


def test_names_match_across_case_spacing_and_form_and_quoted_ones_are_exact(memory):
    memory.observe("Café  Noir --in--> Paris")
    assert not memory.observe("CAFE\u0301 noir --IN--> paris").added
    assert texts(memory.observe('café noir --in--> "paris"').added) == ['Café  Noir --in--> "paris"']
    assert memory.query('current(X, in, "Paris")') == memory.query("current(X, in, paris)") == [{"X": "Café  Noir"}]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.tuples(*[st.text('ab -[]>"\\\n\0é1.', max_size=6)] * 3))
def test_any_value_survives_being_printed_and_read_again(triple):
    with Memory(":memory:") as memory:
        (claim,) = memory.observe("{} --{}--> {}".format(*(msgspec.json.encode(v).decode() for v in triple))).added
        assert (claim.subject, claim.relation, claim.object) == triple
        assert texts(memory.retract(str(claim)).removed) == [str(claim)]


def test_best_proof_counts_and_reaches_down_to_blocks(memory):
    block = memory.record("grep found the call")
    memory.add_rules(REACH)
    memory.observe("a --calls[0.2]--> c\nb --calls[0.5]--> c")
    memory.observe("a --calls[0.8]--> b", because=[block])
    proof = memory.why("reach(a, c)")
    assert proof.confidence == pytest.approx(0.4)
    assert f"{block}  user: grep found the call" in str(proof)


def test_why_not_names_the_retraction_deep_in_a_chain(memory):
    memory.add_rules(REACH)
    memory.observe("\n".join(f"n{n} --calls--> n{n + 1}" for n in range(6)))
    memory.retract("n2 --calls--> n3", "dead code")
    assert "n2 --calls--> n3  does not hold: retracted: dead code" in str(memory.why("reach(n0, n6)"))
    assert "is missing" in str(memory.why("reach(n6, n0)"))


def test_proof_ten_thousand_steps_deep_does_not_overflow(memory):
    memory.add_rules("seen(n0). seen(Y) :- seen(X), current(X, next, Y).")
    memory.observe("\n".join(f"n{n} --next--> n{n + 1}" for n in range(10_000)))
    proof = memory.why("seen(n10000)")
    assert len(str(proof).splitlines()) == len(msgspec.to_builtins(proof)["steps"]) == 20_001
    assert len(memory.retract("n0 --next--> n1").dropped) == 10_000


def test_what_if_leaves_state_and_store_untouched(memory, beliefs):
    memory.add_rules(REACH)
    memory.observe("a --calls--> b")
    before = beliefs.version(), beliefs.claims()
    assert memory.what_if("reach(a, Y)", assume="a --calls--> Zed", without="a --calls--> b") == [{"Y": "Zed"}]
    assert beliefs.retract("a --calls--> b", dry_run=True).dropped == ["reach(a, b)"]
    assert (beliefs.version(), beliefs.claims()) == before
    assert texts(memory.observe("a --calls--> zed").added) == ["a --calls--> zed"]


def test_ready_rule_sets_run_an_investigation(memory):
    for name in ("hypotheses", "dead_ends", "contradictions"):
        memory.add_rules(name)
    memory.observe(
        "outage --hypothesis--> dns\noutage --hypothesis--> pool\ntrace --supports--> pool\ndig --refutes--> dns\n"
        "fix --approach--> patch\npatch --requires--> root\nroot --failed--> denied\n"
        "up --contradicts--> down\ndb --is--> up\ndb --is--> down"
    )
    assert memory.query("leading(outage, H), stuck(G), contradiction(S, is)") == [{"H": "pool", "G": "fix", "S": "db"}]


def test_removing_rules_drops_what_rested_on_them(memory):
    rules = memory.add_rules(REACH)
    user = memory.add_rules("loop(X) :- reach(X, X).")
    memory.observe("a --calls--> b")
    memory.observe("a --needs--> b", because=["reach(a, b)"])
    with pytest.raises(DoxaError, match=f"Remove {user} first"):
        memory.remove_rules(rules)
    memory.remove_rules(user)
    assert texts(memory.remove_rules(rules).removed) == ["a --needs--> b"]
    assert memory.query("reach(X, Y)") == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.observe("x --is--> y\ndb -host-> a"), "line 2: .* is not a claim. Write it as"),
        (lambda m: m.observe("x --is[2]--> y"), "not a confidence"),
        (lambda m: m.observe("x --is--> y --is--> z"), "two arrows"),
        (lambda m: m.observe("x --is--> \ud800"), "surrogate"),
        (lambda m: m.observe(None), "must be a string"),
        (lambda m: m.observe("x --is--> y", because=["a --call--> b"]), "unknown.*Near matches: a --calls--> b"),
        (lambda m: m.observe("x --is--> y", because=["#zzzzzz"]), "not a block"),
        (lambda m: m.observe("x --is--> y", since="03/04/2024"), "2024-03-04 or 2024-04-03"),
        (lambda m: m.add_rules("p(X) :- calls(X, Y)."), r"current\(X, calls, Y\)"),
        (lambda m: m.add_rules("p(X) :- current(X, Y)."), "takes 3"),
        (lambda m: m.add_rules("current(a, b, c)."), "built in"),
        (lambda m: m.add_rules("n(2). n(Y) :- n(X), Y = X * X."), "limit"),
        (lambda m: m.add_rules("p(X) :- current(X, _, _), !p(X)."), "p -> p"),
        (lambda m: m.query("calls(a, Y)"), r"current\(a, calls, Y\)"),
        (lambda m: m.remove_rules("r9"), "no rules have the id"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(memory, beliefs, call, message):
    memory.observe("a --calls--> b")
    with pytest.raises(DoxaError, match=message):
        call(memory)
    assert (beliefs.version(), beliefs.rules(), len(memory.query("current(S, R, O)"))) == (1, [], 1)


def test_retracting_an_unknown_claim_rules_it_out_and_names_near_matches(memory):
    memory.observe("outage --cause--> dns cache")
    assert "never observed" in (reply := str(memory.retract("outage --cause--> dns", "dig works")))
    assert "outage --cause--> dns cache" in reply
    assert memory.observe("outage --cause--> dns").held


def test_reaffirmed_claim_returns_with_its_supports_source_and_confidence(memory, beliefs):
    block = memory.record("The disk is full.")
    memory.observe("a --is--> 1\nb --is--> 2")
    for premise in ("a --is--> 1", "b --is--> 2"):
        beliefs.observe("disk --is[0.3]--> full", [premise], source=block)
    memory.retract("disk --is--> full")

    memory.observe("disk --is--> full", reaffirm=True)

    old, new = memory.history("disk", "is")
    assert (new.supports, new.source, new.standing) == (old.supports, block, "holds")
    assert new.confidence == pytest.approx(0.3 * 0.9)
    assert "disk --is--> full" in texts(memory.retract("a --is--> 1\nb --is--> 2").removed)
    memory.retract("disk --is--> full")
    assert "on your word alone" in str(memory.observe("disk --is--> full", reaffirm=True))
    assert memory.why("disk --is--> full").holds


def test_slots_with_the_same_words_are_reverted_apart(memory):
    memory.observe("api server --port--> 1\napi --server port--> 2")
    memory.correct("api server --port--> 3")
    with pytest.raises(DoxaError, match="matches no change"):
        memory.revert("api --server port-->")
    memory.correct("api --server port--> 4")
    with pytest.raises(DoxaError, match="api server --port-->; api --server port-->"):
        memory.revert("api server port")

    assert texts(memory.revert("api server --port-->").added) == ["api server --port--> 1"]
    assert texts(memory.revert("api --server port--> 4").added) == ["api --server port--> 2"]
