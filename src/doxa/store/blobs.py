"""How bytes lie in a BLOB: one byte that names the encoding, then the data."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_PLAIN, _ZSTD = b"p", b"z"
_WORTH_COMPRESSING = 128


def pack(data: bytes) -> bytes:
    return _ZSTD + zstd.compress(data, 3) if len(data) >= _WORTH_COMPRESSING else _PLAIN + data


def unpack(blob: bytes) -> bytes:
    return zstd.decompress(blob[1:]) if blob[:1] == _ZSTD else blob[1:]


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def label(text: str) -> str:
    """Text fit for a TEXT column, which holds neither NUL nor half a surrogate pair."""
    return text.replace("\0", " ").encode("utf-8", "replace").decode()
