"""Replaces well-known kinds of secret, and the user's own patterns."""

import re
from collections.abc import Sequence

from doxa.errors import DoxaError

# Each pattern starts with a literal, which the regex engine finds quickly. Where a pattern has a group named
# `secret`, only that group is replaced.
_KINDS = {
    "private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(?:[\w\s+/=\\:,.]|-(?!----)){16,}+"
    r"(?:-----END [A-Z ]+-----)?",
    "api key": r"sk-(?<![^\W_n]sk-)(?=[\w-]{0,200}?[A-Z0-9])"
    r"(?:(?:ant|proj|or|svcacct|admin)-[\w-]{16,}|[A-Za-z0-9]{20,}[\w-]*)",
    "stripe key": r"k_(?<=[sr]k_)(?:live|test)_(?P<secret>[A-Za-z0-9]{16,})",
    "github token": r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{22,})",
    "gitlab token": r"glpat-[\w-]{20,}",
    "aws key": r"A[KS]IA[A-Z0-9]{16}\b",
    "aws secret": r"(?:secret_access_key|SECRET_ACCESS_KEY|SecretAccessKey)[\\\"'\s:=]{1,12}"
    r"(?P<secret>[A-Za-z0-9/+]{40})",
    "google key": r"AIza[\w-]{35}",
    "slack token": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "hugging face token": r"hf_[A-Za-z0-9]{30,}",
    "npm token": r"npm_[A-Za-z0-9]{36}",
    "pypi token": r"pypi-AgE[\w-]{40,}",
    "jwt": r"eyJ(?<![^\W_n]eyJ)[\w-]{8,4000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "bearer token": r"Bearer (?P<secret>(?=[\w.~+/-]{0,200}?\d)[\w.~+/-]{20,}=*)",
    "password": r"://[^\s:/@\"'\\]{0,100}+:(?P<secret>(?![$<{\[])[^\s/@\"'\\]{3,200}+)@",
}
_PATTERNS = [(kind, re.compile(pattern, re.ASCII)) for kind, pattern in _KINDS.items()]


class Redactor:
    def __init__(self, well_known: bool = True, patterns: Sequence[str] = ()) -> None:
        self._patterns = [*(_PATTERNS if well_known else ()), *(("secret", _compile(text)) for text in patterns)]

    def __call__(self, text: str) -> str:
        for kind, pattern in self._patterns:
            if pattern.search(text):
                text = _replace(text, pattern, f"[redacted {kind}]")
        return text


def _replace(text: str, pattern: re.Pattern[str], mark: str) -> str:
    kept, position = [], 0
    for match in pattern.finditer(text):
        start, end = match.span("secret" if "secret" in pattern.groupindex else 0)
        if end > start:
            kept += [text[position:start], mark]
            position = end
    return "".join(kept) + text[position:]


def _compile(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise DoxaError(f"--redact-pattern {text!r} is not a regular expression: {error}.") from None
