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
    r"(?:(?:ant|proj|or|svcacct|admin|kimi|lf|sp|cp|api|live|test)-[\w-]{16,}|[A-Za-z0-9]{20,}[\w-]*)",
    "stripe key": r"k_(?<=[sr]k_)(?:live|test)_(?P<secret>[A-Za-z0-9]{16,})",
    "github token": r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{22,})",
    "gitlab token": r"glpat-[\w-]{20,}",
    "aws key": r"A[KS]IA[A-Z0-9]{16}\b",
    "google key": r"AIza[\w-]{35}",
    "slack token": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "hugging face token": r"hf_[A-Za-z0-9]{30,}",
    "npm token": r"npm_[A-Za-z0-9]{36}",
    "pypi token": r"pypi-AgE[\w-]{40,}",
    "jwt": r"eyJ(?<![^\W_n]eyJ)[\w-]{8,4000}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "bearer token": r"Bearer (?P<secret>(?=[\w.~+/-]{0,200}?\d)[\w.~+/-]{20,}=*)",
    # The user's part of a URL ends before any `?` or `#`, and `@sha256:` names an image's digest.
    "password": r"://[^\s:/@?#\"'\\]{0,100}+:(?!\d++[?#])(?P<secret>(?![$<{\[%])[^\s/@\"'\\]{3,200}+)@(?!sha\d+:)",
}
# Providers whose keys are a prefix and then a long run of random letters and digits.
_KEY_PREFIXES = ("gsk_", "xai-", "nvapi-", "csk-", "pplx-", "r8_", "fw_", "tgp_v1_", "tvly-", "dop_v1_", "lsv2_pt_")
_RANDOM_RUN = r"(?=[\w-]{0,200}?[A-Za-z0-9]{16})(?=[\w-]{0,200}?\d)[\w-]{24,}"
_AWS_NAMES = ("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey")
_AWS_VALUE = r"""[\\"'\s:=]{1,12}(?P<secret>[A-Za-z0-9/+]{40})"""
# A variable's value is a secret if its name ends like this. With spaces around `=`, the line is code.
_SECRET_NAMES = {
    "password": ("PASSWORD", "PASSWD", "_PWD", "_PASS"),
    "secret": ("SECRET", "_TOKEN", "API_KEY", "SECRET_KEY"),
}
_PLACEHOLDER = (
    r"(?i:your|changeme|example|xxx|\.\.\.|\*\*\*|true\b|false\b|none\b|null\b)|[$<{\[%/~`]|[A-Z]++_[A-Z_]++\b"
)
_LITERAL = (
    rf"""=(?:\\?(?P<quote>["']))?(?!{_PLACEHOLDER})"""
    r"""(?P<secret>(?(quote)[^"'\\\n]{4,200}+|[^\s"'\\;&|,()\[\]=][^\s"'\\;&|,()\[\]]{3,200}+(?![(\[)])))"""
)
_PATTERNS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        *(("api key", rf"{prefix}(?<![^\W_n]{prefix}){_RANDOM_RUN}") for prefix in _KEY_PREFIXES),
        *(("aws secret", name + _AWS_VALUE) for name in _AWS_NAMES),
        *_KINDS.items(),
        *((kind, name + _LITERAL) for kind, names in _SECRET_NAMES.items() for name in names),
    )
]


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
