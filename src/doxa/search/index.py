"""One space's search index. It follows the blocks table by `seq`, so the archive need not know of it."""

import functools
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from doxa.errors import DoxaError
from doxa.records import Block
from doxa.search import bags, terms
from doxa.search.dates import date_terms
from doxa.search.hits import excerpt
from doxa.search.scores import Match, Ranking, rank
from doxa.settings import Settings
from doxa.store import Database, Transaction, blocks, spaces, vectors
from doxa.store import index as stored
from doxa.text import without_colours

if TYPE_CHECKING:
    from doxa.search.models import Loading
    from doxa.search.semantic import Encoder, Similarities, Vectors

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_QUERY_CHARS = 4000
_INDEXING_BATCH = 500
# Of a longer block only the two ends are indexed, so that none can take up all of a hook's time.
_MOST_INDEXED_CHARS = 3_000_000
BACKLOG_WORTH_WAITING_FOR = 2000
_SECONDS_A_PASSAGE = 0.02
_CHARS_WORTH_WAITING_FOR = 4_000_000
_STARTING = threading.Lock()
_Indexed = tuple[stored.Passage, str]


class Index:
    """Thread-safe, and several processes may keep the same index up to date."""

    def __init__(self, db: Database, space: str, settings: Settings) -> None:
        self.db, self.space, self.settings = db, space, settings
        self._model = settings.embeddings or DEFAULT_MODEL
        self._indexing, self._embedding = threading.Lock(), threading.Lock()
        # How long a search waits for a large backlog to be embedded. A server that embeds in the background sets 0.
        self.patience = 2.0
        self._vectors: Vectors | None = None

    def catch_up(self, deadline: float = math.inf) -> None:
        """Index the words of every block that was archived since the last call."""
        # Inside a transaction, waiting for another thread's write could be waiting for oneself.
        with nullcontext() if self.db.is_in_transaction else self._indexing:
            while time.monotonic() < deadline:
                with self.db.read() as tx:
                    done, epoch = stored.progress(tx, self.space).seq, spaces.epoch(tx, self.space)
                    batch = blocks.after(tx, self.space, done, _INDEXING_BATCH)
                if not batch:
                    return
                passages = [passage for block in batch for passage in _passages(block)]
                with self.db.write(self.space, durable=False) as tx:
                    # Meanwhile another writer may have indexed these blocks, or forgotten one.
                    if (stored.progress(tx, self.space).seq, spaces.epoch(tx, self.space)) == (done, epoch):
                        stored.add(tx, self.space, passages, upto=batch[-1].seq)
                        if len(batch) < _INDEXING_BATCH:
                            return

    def embed_pending(self, pause: Callable[[], object] = lambda: None) -> int:
        """Embed the passages that wait for it, and return how many. It may download the model first.

        `pause` is called before each small batch, and may wait while the cores are needed elsewhere.
        """
        self.catch_up()
        if (encoder := self._encoder(wait=True)) is None:
            return 0
        from doxa.search.semantic import embed_pending

        with self._embedding:
            return embed_pending(self.db, self.space, encoder, pause)

    def prepare(self) -> None:
        """Get ready for a search by meaning. A backlog gets `patience` seconds, and goes on in the background."""
        self.catch_up()
        if self._model == "off" or self.patience == 0 or self._embedding.locked() or not self._encoder(wait=True):
            return
        if len(backlog := self.unembedded()) <= BACKLOG_WORTH_WAITING_FOR:
            self.embed_pending()
            return
        if said := sum(passage.rank < vectors.PRINTED for passage in backlog):
            from doxa.search.models import log

            log.warning(
                f"Embedding {said:,} passages of messages, for search by meaning. `doxa status` shows the rest."
            )
        background = threading.Thread(target=self._embed_quietly, name="doxa-embedding")
        background.start()
        background.join(min(self.patience, max(said * _SECONDS_A_PASSAGE, 1)))

    def unembedded(self) -> list[vectors.Unembedded]:
        from doxa.search.models import has_extra

        if self._model == "off" or not has_extra():
            return []
        with self.db.read() as tx:
            return vectors.missing(tx, self.space, self._model)

    def rank(
        self,
        query: str,
        depth: int,
        *,
        now: float | None = None,
        words_only: bool = False,
        scope: stored.Scope = stored.EVERYWHERE,
    ) -> Ranking:
        """Scores for about `depth` blocks, best first. Never waits for a model.

        `words_only` is for the request path, and does not wait for a large backlog of text either.
        """
        with self.db.read() as tx:
            backlog = words_only and blocks.chars_after(tx, self.space, stored.progress(tx, self.space).seq)
        if backlog <= _CHARS_WORTH_WAITING_FOR:
            self.catch_up()
        now = time.time() if now is None else now
        with self.db.read() as tx:
            return rank(tx, self.space, bounded(query), depth, now, None if words_only else self.compare, scope)

    def compare(self, tx: Transaction, query: str) -> "Similarities | None":
        """None while there is no model, or nothing is embedded."""
        if not terms.words(query) or (encoder := self._encoder(wait=False)) is None:
            return None
        from doxa.search.semantic import Similarities, Vectors

        loaded, epoch = self._vectors, spaces.epoch(tx, self.space)
        self._vectors = loaded = loaded if loaded and loaded.epoch == epoch else Vectors(self.space, encoder, epoch)
        return likeness if (likeness := Similarities(tx, loaded, query)).numbers.size else None

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        wanted: Callable[[Match], bool] | None = None,
        scope: stored.Scope = stored.EVERYWHERE,
        share: float = 0,
    ) -> dict[Block, str]:
        """The best blocks with their passages, each text once. One that holds the query letter for letter comes first.

        With a `share`, it goes by words alone, and a block must hold that much of the query's weight.
        """
        ranking = self.rank(query, max(100, limit * 4), words_only=share > 0, scope=scope)
        matches = [match for match in ranking.matches if match.direct and (wanted is None or wanted(match))]
        matches = [match for match in matches if ranking.weights.share(match.matched) >= share][: limit * 3 + 20]
        with self.db.read() as tx:
            found = blocks.by_seq(tx, self.space, [match.place.seq for match in matches])
        phrase = query.strip().strip("\"'`")
        # A question is no quotation: where it occurs, somebody asked it before.
        quoted = not phrase.endswith("?") and (len(terms.query_terms(phrase)) > 1 or not phrase.isalpha())

        def precedence(one: tuple[Match, Block]) -> tuple[bool, bool]:
            has_it = quoted and phrase in (text := without_colours(one[1].readable))
            return one[0].second_hand, not (has_it and re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.ASCII))

        distinct: dict[tuple[str, str, str], tuple[Match, Block]] = {}
        for match, block in sorted(((m, found[m.place.seq]) for m in matches if m.place.seq in found), key=precedence):
            distinct.setdefault((block.text, block.speaker, block.subject), (match, block))
        best = [(match, block) for match, block in distinct.values() if not block.forgotten][:limit]
        return {block: excerpt(block.passage(m.start, m.stop), ranking.weights.idf) for m, block in best}

    def forget(self, tx: Transaction, seqs: Iterable[int]) -> None:
        """Remove these blocks' terms and vectors, inside the caller's transaction, which also bumps the epoch."""
        stored.remove(tx, self.space, seqs)
        terms.clear_cache()
        _analysed.cache_clear()
        self._vectors = None

    def reindex(self, tx: Transaction, seqs: Iterable[int]) -> None:
        """Index these blocks as they now are. Those that `catch_up` has not reached are left to it."""
        done = stored.progress(tx, self.space).seq
        reached = [seq for seq in seqs if seq <= done]
        self.forget(tx, reached)
        changed = sorted(blocks.by_seq(tx, self.space, reached).items())
        if passages := [passage for _, block in changed for passage in _passages(block)]:
            stored.add(tx, self.space, passages)

    def _embed_quietly(self) -> None:
        with suppress(DoxaError):  # the memory was closed, and the next search takes the work up again
            self.embed_pending()

    def _encoder(self, wait: bool) -> "Encoder | None":
        with _STARTING:
            loading = _start(self._model)
        return loading.get(wait) if loading else None


def bounded(query: str, most: int = MAX_QUERY_CHARS) -> str:
    """The request stands before or after what was pasted."""
    return query if len(query) <= most else f"{query[: most // 2]}\n{query[-most // 2 :]}"


@functools.cache
def _start(model: str) -> "Loading[Encoder] | None":
    from doxa.search.models import Loading, has_extra, log, native

    if model == "off":
        return None
    if not has_extra():
        log.warning("Searching by words only. Install doxa with [embeddings] to search by meaning too.")
        return None

    def load() -> "Encoder":
        with native:
            from doxa.search.semantic import Encoder

        return Encoder(model)

    return Loading(load, "Searching by words only")


def _passages(block: Block) -> list[_Indexed]:
    # A call of doxa or its answer, by a tool or in a shell, only repeats other blocks.
    is_doxas_own = block.action == "memory" or (block.action == "run" and block.subject.startswith("doxa "))
    if block.forgotten or is_doxas_own or not (text := block.readable).strip():
        return []
    (named, codes), half = _analysed(terms.heading(block)), _MOST_INDEXED_CHARS // 2
    shared = [*named.split(), *date_terms(block.at)]
    spans = [(start, stop) for start, stop in terms.passages(text) if start < half or stop > len(text) - half]
    make = _said_passage if terms.is_said(block) else functools.partial(_printed_passage, codes)
    made = [make(block.seq, start, stop, text[start:stop], shared) for start, stop in spans]
    if block.speaker == "assistant" or (block.kind, block.author) == ("output", "tool"):
        return made
    return [(passage, f"{stored.INPUT} {listed}") for passage, listed in made]


def _said_passage(seq: int, start: int, stop: int, text: str, shared: list[str]) -> _Indexed:
    counts = Counter([*terms.terms(text), *shared])
    passage = stored.Passage(seq, start, stop, counts.total(), bags.pack(counts))
    return passage, " ".join([*counts, *(stored.SAID + term for term in counts), stored.SAID])


def _printed_passage(codes: bytes, seq: int, start: int, stop: int, text: str, shared: list[str]) -> _Indexed:
    """Tools print ten times what is said. So their text is counted by chunks, each of which is analysed only once."""
    counts = Counter(terms.chunks(text))
    found, once, repeated = [], [codes], list[bytes]()
    for chunk in sorted(counts):
        its_terms, its_codes = _analysed(chunk)
        found.append(its_terms)
        (once if counts[chunk] == 1 else repeated).append(its_codes)
    listed = " ".join(filter(None, [*found, *shared]))
    length = (listed.count(" ") + 1) * counts.total() // max(len(counts), 1)
    bag = bags.pack_codes(b"".join(once), b"".join(repeated))
    return stored.Passage(seq, start, stop, length, bag), listed


@functools.lru_cache(maxsize=200_000)
def _analysed(chunk: str) -> tuple[str, bytes]:
    """Its terms, and their codes for a bag."""
    found = terms.terms(chunk)
    return " ".join(found), bags.codes_of(found)
