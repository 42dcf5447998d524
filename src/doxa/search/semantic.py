"""Search by meaning: a local ONNX encoder, what it embeds, and the newest passages' vectors in memory."""

import heapq
import re
import threading
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from doxa.records import Block
from doxa.search import terms
from doxa.search.models import fetch, native, tokenizer, without_telemetry
from doxa.store import Database, Transaction, blocks, vectors
from doxa.store import index as stored
from doxa.store.vectors import Unembedded

Floats = NDArray[np.float32]
_NEAREST, _BATCH = 1000, 8
# Of a machine's text only the telling words are embedded. A user's message that is longer holds a paste, and is such.
_TOKENS_OF_A_PERSON, _TOKENS_OF_A_MACHINE, _PASTE_CHARS = 256, 48, 3000
_SENTENCE_END, _LEAST_SENTENCE_CHARS, _MOST_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n"), 20, 10
# Below this many vectors, their mean and spread say little, and those of unrelated sentences stand in.
_FEW, _USUAL_MEAN, _USUAL_SPREAD = 30, 0.1, 0.1


class Encoder:
    """A sentence encoder with mean pooling."""

    def __init__(self, model: str) -> None:
        self.model, self._tokenize = model, tokenizer(fetch(model, "tokenizer.json"))
        weights = fetch(model, "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
        with without_telemetry():
            import onnxruntime

            options = onnxruntime.SessionOptions()
            # The cores belong to the user's language model.
            options.intra_op_num_threads = 1
            options.log_severity_level = 3
            self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]

    def encode(self, text: str, most_tokens: int = _TOKENS_OF_A_PERSON) -> Floats:
        """One text at a time: a quantised model scales by the batch, so a vector would depend on its company."""
        ids = self._tokenize(text[: most_tokens * 8])
        tokens = np.array([ids[: most_tokens - 1] + ids[-1:] if len(ids) > most_tokens else ids], np.int64)
        given = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        with native:
            states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        vector: Floats = states.mean(axis=0) if states.ndim == 2 else states
        return vector / np.float32(np.linalg.norm(vector) or 1)


def embed_pending(db: Database, space: str, encoder: Encoder, pause: Callable[[], object]) -> int:
    """Gives the number of new vectors. `pause` is called before each batch. New passages join the queue meanwhile."""
    queue: list[tuple[int, int, Unembedded]] = []
    model, listed, count = encoder.model, 0, 0
    while threading.main_thread().is_alive():
        with db.read() as tx:
            last = stored.progress(tx, space).number
            if not queue and vectors.progress(tx, space, model) >= last:
                break
            for passage in vectors.missing(tx, space, model, listed) if last > listed else ():
                heapq.heappush(queue, (passage.rank, -passage.number, passage))
        listed = last
        if queue:
            pause()
        batch = [heapq.heappop(queue)[2] for _ in range(min(_BATCH, len(queue)))]
        with db.read() as tx:
            found = blocks.by_seq(tx, space, {passage.seq for passage in batch})
        made = {one.number: _vectors(encoder, found[one.seq], one) for one in batch if one.seq in found}
        with db.write(space, durable=False) as tx:
            firsts = {number: own[0].tolist() for number, own in made.items()}
            vectors.put(tx, space, model, {number: _packed(own) for number, own in made.items()}, firsts)
            if not queue:
                vectors.advance(tx, space, model, listed)
        count += len(made)
    return count


def _vectors(encoder: Encoder, block: Block, place: Unembedded) -> list[Floats]:
    """Most questions are about people's words, so they are embedded sentence by sentence too."""
    passage = block.passage(place.start, place.stop)
    heading = f"{terms.heading(block)}: " if terms.heading(block) else ""
    if (block.kind, block.author) != ("text", "user") or len(block.text) > _PASTE_CHARS:
        return [encoder.encode(heading + terms.keywords(passage), _TOKENS_OF_A_MACHINE)]
    sentences = [one for one in _SENTENCE_END.split(passage) if len(one) >= _LEAST_SENTENCE_CHARS][:_MOST_SENTENCES]
    statements = [sentence for sentence in sentences if not sentence.endswith(("?", "？"))]
    return [encoder.encode(text, _TOKENS_OF_A_PERSON) for text in dict.fromkeys([heading + passage, *statements])]


def _packed(made: Sequence[Floats]) -> bytes:
    """A byte for each dimension. Only a vector's direction matters, so each is scaled to use the whole range."""
    return b"".join(np.round(vector * 127 / (abs(vector).max() or 1)).astype(np.int8).tobytes() for vector in made)


def _unpacked(data: bytes, dimensions: int) -> Floats:
    """Rows of length 1."""
    rows = np.frombuffer(data, np.int8).reshape(-1, dimensions).astype(np.float32)
    rows /= np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1)[:, None]
    return rows


class Similarities:
    """One query's likeness to each passage."""

    def __init__(self, tx: Transaction, known: "Vectors", query: str) -> None:
        self._space, self._encoder, self._query = known.space, known.encoder, known.encoder.encode(query)
        self.numbers, self._cosines, overall = known.cosines(tx, self._query)
        overall = (_USUAL_MEAN, _USUAL_SPREAD) if len(self.numbers) < _FEW else overall
        mean, spread = overall or (self._cosines.mean(), self._cosines.std())
        self.mean, self.spread = float(mean), max(float(spread), _USUAL_SPREAD / 2)

    def of_text(self, text: str) -> float:
        return float(self._encoder.encode(text) @ self._query)

    def best(self, count: int) -> list[int]:
        top = np.argpartition(-self._cosines, min(count, len(self._cosines) - 1))[:count]
        return [int(number) for number in self.numbers[top]]

    def of(self, tx: Transaction, numbers: Sequence[int]) -> dict[int, float]:
        """A closer look at a few passages. A message often has several subjects, so its best sentence counts too."""
        rows, found = vectors.get(tx, self._space, self._encoder.model, numbers), {}
        cosines = iter((_unpacked(b"".join(data for _, data in rows), len(self._query)) @ self._query).tolist())
        for number, data in rows:
            whole, *sentences = islice(cosines, len(data) // len(self._query))
            found[number] = (whole + 2 * max(sentences, default=whole)) / 3
        return found


class Vectors:
    """Follows the vectors table for one epoch. Rows are only appended, so a search may read on while more arrive."""

    def __init__(self, space: str, encoder: Encoder, epoch: int) -> None:
        self.space, self.encoder, self._model, self.epoch = space, encoder, encoder.model, epoch
        self._lock = threading.Lock()
        # All vectors up to the passage `_complete` are loaded.
        self._size = self._complete = 0
        self._numbers: NDArray[np.int64] = np.zeros(0, np.int64)
        self._matrix: Floats = np.zeros((0, 0), np.float32)

    def cosines(self, tx: Transaction, query: Floats) -> tuple[NDArray[np.int64], Floats, Sequence[float]]:
        """The passages and their cosines. pgvector gives only the best, and so the mean and spread of all too."""
        if vectors.has_pgvector(tx):
            rows = vectors.nearest(tx, self.space, self._model, query.tolist(), _NEAREST)
            numbers, cosines = np.array([r[0] for r in rows], np.int64), np.array([r[1] for r in rows], np.float32)
            return numbers, cosines, rows[0][2:] if rows else ()
        with self._lock:
            self._load(tx, len(query))
            numbers, matrix = self._numbers[: self._size], self._matrix[: self._size]
        return numbers, matrix.reshape(-1, len(query)) @ query, ()

    def _load(self, tx: Transaction, dimensions: int) -> None:
        """Passages are embedded out of order, so past `_complete` any vector may be new."""
        if later := vectors.newest(tx, self.space, self._model, self._complete):
            new = np.setdiff1d(later, self._numbers[: self._size], assume_unique=True).tolist()
            if rows := vectors.get(tx, self.space, self._model, new):
                matrix = _unpacked(b"".join(data[:dimensions] for _, data in rows), dimensions)
                self._append([number for number, _ in rows], matrix)
        self._complete = max(self._complete, vectors.progress(tx, self.space, self._model))

    def _append(self, numbers: list[int], rows: Floats) -> None:
        """Where the arrays are full, the newest window of them moves into new ones, with some room to spare."""
        if self._size + len(rows) > len(self._numbers):
            kept = np.argsort(self._numbers[: self._size])[-vectors.WINDOW :]
            room = (len(kept) + len(rows)) * 9 // 8 + 64
            moved, matrix = np.zeros(room, np.int64), np.zeros((room, rows.shape[1]), np.float32)
            if len(kept):
                moved[: len(kept)], matrix[: len(kept)] = self._numbers[kept], self._matrix[kept]
            self._numbers, self._matrix, self._size = moved, matrix, len(kept)
        self._numbers[self._size : self._size + len(rows)] = numbers
        self._matrix[self._size : self._size + len(rows)] = rows
        self._size += len(rows)
