"""Loads what the embeddings extra needs, once for each process and with no hang, and counts tokens by it."""

import atexit
import functools
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, TypeVar

from doxa.settings import Settings

T = TypeVar("T")
PATIENCE = 45.0
_NO_TELEMETRY = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")

log = logging.getLogger("doxa.search")
# The process would abort if it ended while a background thread is in native code. So such code runs under a lock, which
# the interpreter takes as it ends. A tokenizer has its own, and need not wait for a model.
native, _tokenizing = threading.RLock(), threading.RLock()
for _lock in (native, _tokenizing):
    atexit.register(_lock.acquire, timeout=PATIENCE)


@contextmanager
def without_telemetry() -> Iterator[None]:
    """For native code. The runtime and the hub's client read these as they start, and the host's values then return."""
    with native:
        before = {name: os.environ.get(name) for name in _NO_TELEMETRY}
        os.environ.update(dict.fromkeys(_NO_TELEMETRY, "1"))
        try:
            yield
        finally:
            for name, value in before.items():
                os.environ.pop(name, None) if value is None else os.environ.update({name: value})


class Loading(Generic[T]):
    """Runs `load` in the background. Callers wait for it, but all of them together no longer than PATIENCE."""

    def __init__(self, load: Callable[[], T], fallback: str) -> None:
        self._value: T | None = None
        self._fallback = fallback
        self._deadline = time.monotonic() + PATIENCE
        self._late = False
        self._thread = threading.Thread(target=self._run, args=[load], daemon=True, name="doxa-model")
        self._thread.start()

    def get(self, wait: bool = True) -> T | None:
        if wait and not self._late:
            self._thread.join(max(0.0, self._deadline - time.monotonic()))
            if self._thread.is_alive():
                self._late = True
                log.warning("%s until a download has finished.", self._fallback)
        return self._value

    def _run(self, load: Callable[[], T]) -> None:
        try:
            self._value = load()
        except Exception as error:  # the hub, the runtime and the tokenizer share no base class
            log.warning("%s: %s", self._fallback, str(error).partition("\n")[0])


def has_extra() -> bool:
    return all(find_spec(name) for name in ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"))


def tokenizer(path: Path) -> Callable[[str], list[int]]:
    """Text to token ids, neither padded nor cut."""
    with native:
        from tokenizers import Tokenizer

        loaded = Tokenizer.from_file(str(path))
        loaded.padding = loaded.truncation = None
        compiled = loaded.compile()

    def tokenize(text: str) -> list[int]:
        with _tokenizing:
            return list(compiled.encode(text.encode("utf-8", "replace").decode(), encode_special_tokens=True).ids)

    return tokenize


def fetch(model: str, *names: str, download: bool = True) -> Path:
    """The first of these files that a folder or a hub repository has. A cached file needs no network."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        found = [folder / name for name in names if (folder / name).is_file()]
        if found:
            return found[0]
        raise FileNotFoundError(f"{folder} has no {' or '.join(names)}. Give the folder of an ONNX model.")

    with without_telemetry():
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for name in names:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
    for name in names if download else ():
        try:
            return Path(hf_hub_download(model, name, etag_timeout=5))
        except Exception as error:
            log.debug("%s of %s: %s", name, model, error)
    raise FileNotFoundError(f"cannot get {names[0]} of {model}. Check the name and the network.")


Counter = Callable[[str], int]
REFERENCE = "openai-community/gpt2"

# After a space, each of these is one token of GPT-2's.
SINGLE_TOKENS = frozenset(
    """I It That The They We What You a about after again all also always am an and any are around as at back be
    because been before being best better between big both but by call called came can change changed come could
    current data day days did different do does doing done down during each end error even ever every family feel
    few file files find first for found friends from function get getting give go going good got great had happy
    hard has have having he help her here him his home how if important in into is it its just keep kind know last
    later let life like line little long look looking looks lot love made make makes making many me mean message
    more most much must my name need never new next no not nothing now of off old on one only or other our out over
    own part people place project put read really return right run said same say see server set she should show
    since so some something sounds start started still such support sure take team tell test tests than thanks that
    the their them then there these they thing things think this those though through time to today together too
    try two under until up us use used user value very want was way we week well went were what when where which
    while who why will with without work working world would write year years yet you your""".split()  # noqa: SIM905
)
# GPT-2 never joins a word to what follows it. Next to other scripts its word may be longer than this one.
_WORD = re.compile(r" ([A-Za-z]+)(?=[\x00-\x40\x5b-\x60\x7b-\x7f]|\Z)")


def upper_bound(text: str) -> int:
    """A token has at least one byte, and a space before a letter leaves at least one pair merged."""
    saved = sum(len(word) if word in SINGLE_TOKENS else 1 for word in _WORD.findall(text))
    return len(text.encode("utf-8", "surrogatepass")) - saved


def counter(settings: Settings) -> Counter:
    """A count that a budget can rely on: GPT-2's own with the embeddings extra, else a bound that is never lower.

    Whoever has turned embeddings off or named a folder expects no download, so only a cached tokenizer is used.
    """
    loading = _start(download=not settings.embeddings)
    return (loading.get() if loading else None) or upper_bound


@functools.cache
def _start(download: bool) -> Loading[Counter | None] | None:
    def load() -> Counter | None:
        try:
            tokenize = tokenizer(fetch(REFERENCE, "tokenizer.json", download=download))
        except FileNotFoundError:
            if download:
                raise
            return None
        return lambda text: len(tokenize(text))

    return Loading(load, "Filling budgets by a cautious count") if has_extra() else None
