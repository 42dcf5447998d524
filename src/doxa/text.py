"""Folds, stems, encodes, hashes, quotes and fences text, and compares paths."""

import posixpath
import threading
import unicodedata
from _blake2 import blake2b
from collections.abc import Callable
from fnmatch import fnmatchcase

import Stemmer

from doxa.patterns import deferred

_local = threading.local()
# As ECMA-48 has them: a colour or a move, a link or a title, and a choice of character set.
_COLOUR = deferred(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~])")
# The same inside JSON, as in a call's arguments.
_ESCAPED_COLOUR = deferred(r"(?<!\\)\\+u001[bB](?:\[[0-?]*[@-Z^-~]|\(B)")
SENTENCE_END = deferred(r"(?<=[.!?。])\s+|\n")


def fold(text: str) -> str:
    """What all spellings of a text have in common, across letter case, spacing and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(text.lower().split())


def stem(word: str) -> str:
    """The stem of an English word in lower case."""
    # A stemmer may not be shared between threads.
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return str(_local.stemmer.stemWord(word))


def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def label(text: str) -> str:
    """Text fit for a TEXT column, which holds neither NUL nor half a surrogate pair."""
    return text.replace("\0", " ").encode("utf-8", "replace").decode()


def hashed(data: bytes, size: int, salt: bytes = b"") -> bytes:
    """This is `hashlib.blake2b`. That module would also load all of OpenSSL, in each hook's process."""
    return blake2b(data, digest_size=size, salt=salt).digest()


def without_colours(text: str) -> str:
    """Without a terminal's escape sequences."""
    return _COLOUR.sub("", text) if "\x1b" in text else text


def uncoloured(text: str) -> str:
    """Also without those that are escaped."""
    return without_colours(_ESCAPED_COLOUR.sub("", text) if "u001" in text else text)


def colour_spans(text: str) -> list[tuple[int, int]]:
    """Where `uncoloured` takes something out, in order."""
    patterns = [_COLOUR] * ("\x1b" in text) + [_ESCAPED_COLOUR] * ("u001" in text)
    return sorted(code.span() for pattern in patterns for code in pattern.finditer(text))


def through_colours(remove: Callable[[str], str], text: str) -> str:
    """`grep --color` puts its codes inside a word. A text in which they hide what is to be removed loses them too."""
    plain = uncoloured(text := remove(text))
    return rest if plain != text and (rest := remove(plain)) != plain else text


def one_line(text: str) -> str:
    """Safe to print in a terminal, whoever wrote it."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(text.split())


def fence(name: str, text: str, label: str = "") -> str:
    """The closing tag carries a digest of the text, so the text cannot hold it."""
    tag = f"{name}-{hashed(text.encode('utf-8', 'replace'), 2).hex()}"
    while tag in text:
        tag += hashed(tag.encode(), 2).hex()
    return f"<{tag}{' ' + label if label else ''}>\n{text}\n</{tag}>"


def quote(text: str, chars: int) -> str:
    """One line that stays inside its quotation marks."""
    line = " ".join(text[: 4 * chars].split()).replace('"', "'")
    return f'"{line[:chars]}{"…" if len(line) > chars else ""}"'


def counted(number: int, noun: str) -> str:
    """As in "1 line" and "2,400 lines"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def clip(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text):,} characters)"


def same_file(one: str, other: str) -> bool:
    """Whether two paths can name one file: they are equal, or one is relative and ends the other."""
    short, long = sorted(map(_plain, (one, other)), key=len)
    return short == long or long.endswith("/" + short)


def placed(folder: str, path: str) -> str:
    """A path as it is meant in a folder, if that is known."""
    return posixpath.normpath(path if path.startswith("~") or "\\" in folder else posixpath.join(folder, path))


def may_cover(changed: str, path: str) -> bool:
    """Whether a change to a file, a folder or a glob may reach the file at `path`."""
    changed, path = _plain(changed).rstrip("/"), _plain(path)
    if "*" in changed or "?" in changed:
        return fnmatchcase(path, changed) or fnmatchcase(path, "*/" + changed) or _glob_ends_in(changed, path)
    return same_file(changed, path) or f"/{changed.lstrip('/')}/" in "/" + path


def _glob_ends_in(glob: str, path: str) -> bool:
    depth = path.count("/") + 1
    return not path.startswith("/") and fnmatchcase(path, "/".join(glob.split("/")[-depth:]))


def _plain(path: str) -> str:
    path = path.replace("\\", "/")
    while path.startswith(("./", "../", "~/")):
        path = path.partition("/")[2]
    return path


def shorten(text: str, chars: int) -> str:
    """Cut between two words where that costs little."""
    if len(text) <= chars:
        return text
    end = text.rfind(" ", chars * 3 // 4, chars)
    return text[: end if end > 0 else chars - 1] + "…"
