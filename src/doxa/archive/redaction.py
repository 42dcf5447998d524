"""Replaces secrets by marks: the ordinary ways to write one, and the user's own patterns.

Every byte of the archive passes through here. So one pass finds the cues of all rules, a rule is tried only where its
cue stands, and its pattern is compiled only then. Redacting a text again changes nothing.
"""

import json
import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from math import prod
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, Implementation
from xxhash import xxh3_128_digest

from doxa.errors import DoxaError
from doxa.text import colour_spans, to_bytes, uncoloured

# A secret's start, end and kind.
Span = tuple[int, int, str]
# A pattern that matches from a cue on, and what finds the secrets in its match.
Rule = tuple[str, Callable[[re.Match[str]], Iterator[Span]]]

_MARK = "[redacted "
_CHUNK_CHARS, _LONGEST_CUE = 2**20, 32
# A value is judged by its start, so that a text of nothing but cues takes linear time.
_JUDGED_CHARS = 300
# The time that the user's patterns have for one text, and for each of its characters. Once they have overrun it,
# they get less, so that many texts cannot add up to a stall.
_SECONDS, _SECONDS_ONCE_SLOW, _SECONDS_A_CHAR = 0.5, 0.01, 3e-7
_MOST_REPEATS, _MOST_REMEMBERED = 100_000, 20_000
_TOO_SLOW = "text: a redact_pattern took too long on it"

# Keys that are a prefix and then a random run.
_PREFIXES = {
    "api key": "sk- sk_ rk_live_ rk_test_ whsec_ gsk_ xai- nvapi- csk- pplx- r8_ fw_ tgp_v1_ tvly- lsv2_ pcsk_ SG. "
    "dop_v1_ doo_v1_ shpat_ shpss_ shpca_ sq0atp- sq0csp- lin_api_ ntn_ dapi dckr_pat_ hvs. hvb. glsa_ glc_ sntrys_ "
    "sntryu_ sbp_ sb_secret_ pscale_ PMAK- NRAK- ATATT figd_ xkeysib- tskey- dp.pt. dp.st. pul- rubygems_ nfp_ fo1_",
    "github token": "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_",
    "gitlab token": "glpat- glptt- glrt- gldt-",
    "google key": "AIza GOCSPX- ya29.",
    "slack token": "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-",
    "hugging face token": "hf_",
    "npm token": "npm_",
    "pypi token": "pypi-AgE",
    "private key": "AGE-SECRET-KEY-",
}
_RUN = r"(?<![\w.-])[\w.-]{20}(?:[\w-]|\.(?=\w))*+=*"
_COOKIES = r"""(?i)cookie(?:[\\"'\]]* ?[:=,] ?| )[\\"']*+((?:[\w.-]++(?:=[^\s;"']*+)?(?:; ?)?){1,100}+)"""
_VALUE = r"""(?:(?P<quote>\\*+["'`])(?P<quoted>[^\n]{0,8000}?)(?<!\\)(?P=quote)|(?P<bare>%s))"""
# A quotation mark ends a bare value, unless more of the value follows it.
_BARE = r"""(?:[^\s"'`\\&]++|&(?!&)|\\++(?![\s"'])|\\*+["'`](?=\w))"""
_ARGUMENT = _VALUE % (_BARE + "++")
_LOGIN = r"""\\*["']?[^\s:"']*+:(?P<secret>(?<=:)(?:[^\s"'\\]|\\++[^\s"'])++)"""
# A line break after a backslash, also as `_unescaped` writes that.
_GOES_ON = r"(?<=\\)\n|(?<=[\\\r]\r)\n"
# A command, and what stands before the password among its arguments.
_COMMANDS = {
    "mysql mariadb": "-p",
    "sshpass mongo login": "-p ?",
    "redis-cli": "-a ",
    "sqlcmd zip": "-P ",
    "ldap": "-w ",
    "htpasswd": r"-[a-zB]*b[a-zB]* \S+ \S+ ",
    "ssh-keygen": "-[NP] ",
    "smbclient": r"-U ?[^\s%]+%",
    "openssl": r"-pass\w* pass:",
}
# Cues, the kind, and the pattern from the cue on. Of its groups, `secret`, `quoted` or `bare` is the secret.
_FORMS = (
    ("-----begin", "private key", r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----"
     r"""(?:[\w\s+/=\\:,.>→]|-(?!----)|["'](?=[\s+\\,]*["'\w+/-])){16,}+(?:-----END [A-Z ]+-----)?)"""),
    ("ls0tls1crudjti", "private key", r"(?P<secret>LS0tLS1CRUdJTi(?=\w{0,16}(?:UFJJVkFU|BSSVZBV|QUklWQV))[\w+/]++=*)"),
    ("private-lines:", "private key", r"Private-Lines: \d+\s+(?P<secret>[\w+/=]{16,}+(?:\s+[\w+/=]{4,}+(?!-))*)"),
    ("akia asia", "aws key", r"(?P<secret>A[KS]IA[A-Z0-9]{16})\b"),
    ("eyj", "jwt", r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,})"),
    (":aa", "api key", r"(?<=\d{8}):(?P<secret>AA[\w-]{32,})"),
    ("$2a$ $2b$ $2y$ $5$ $6$ $y$ $apr1$ $argon2", "password", r"(?P<secret>\$\w+\$[\w$=,]{2,40}\$[\w./+$]{19,}[\w/+])"),
    ("hooks.slack.com/ /api/webhooks/", "secret", r"[a-z./]+(?:[A-Z\d]+/){1,3}(?P<secret>[\w-]{20,})"),
    ("sig= signature= ?key= &key=", "secret", r"(?:[?&]key|(?<=[?&;-])\w+)=(?P<secret>(?=\D{0,40}\d)[\w%+/=-]{20,})"),
    ("bearer", "bearer token", r"(?i)bearer +(?P<secret>(?=[\w.~+/-]{0,200}?\d)[\w.~+/|-]{20,}=*)"),
    ("authorization", "secret", r"""(?i)authorization[\\"'\]]* ?[:=,] ?[\\"'`]*+(?:(?:basic|bearer|token|bot|"""
     r"api-?key|key|negotiate|ntlm) +)?(?P<secret>(?-i:(?![a-zA-Z]?[a-z_.-]++(?:[A-Z][a-z]{2,}+\.?)*+(?![\w+/=])))"
     r"[\w.~+/|:-]{8,}+=*)(?![(\[])"),
    # The last `@` before the host's path ends the password. Digits and then a path are a port, and `@sha256:` names
    # an image's digest.
    ("://", "password", r"""://[^\s:/?#"'\\\[]{0,100}+:(?!\d++[/?#,])(?P<secret>(?:(?!://)[^\s"'`]){3,200}?)"""
     r"""@(?!sha\d+:)(?=[\w.:\[\]${}<>-]*+(?:[/?,;)\s"'`\\]|$))(?![^\s@.:]{1,30}@)"""),
    ("://", "secret", r"://(?P<secret>(?=[a-zA-Z]*\d)[a-zA-Z\d]{20,}+)(?::(?:x-oauth-basic)?)?@"),
    ("curl", "password", rf"curl(?:(?!curl)[^\n|]|{_GOES_ON})*? (?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){_LOGIN}"),
    ("identified", "password", r"(?i)identified (?:with \w+ )?by (?=\\*['\"])" + _ARGUMENT),
    ("requirepass masterauth rootpw", "password", r"(?<![\w`])\w+ (?=\S+[ \r]*(?:\n|$|\")|[^a-z])" + _ARGUMENT),
    ("machine", "password", r"machine\s+\S+\s+(?:\d+\s+)?(?:login\s+\S+\s+(?:\d+\s+)?)?password\s+" + _ARGUMENT),
    ("convertto-securestring", "password", r"""\S+ (?:-String )?(?=\\*["'])""" + _ARGUMENT),
    ("echo", "password", r"""echo (?:-n )?\\*+["']?(?:\w+:)?(?P<secret>[^\s"'\\]++)\\*["']? ?\| ?"""
     r"(?:sudo -S|(?:sudo )?chpasswd|[^\n|]{0,200}--password-stdin)"),
    (":5432: :*:", "password", r":(?:5432|\*):[\w*-]+:[\w*-]+:(?P<secret>[^\s\"]++)"),
    ("basicauth( auth=( login(", "password", r"""(?i)\w+=?\(\\*["'][^\s,]+, ?(?=\\*["'])""" + _ARGUMENT),
    *(
        (name, "password", rf"(?<![a-z]){name}(?:(?!{name})[^\n|;&]|{_GOES_ON})*? {flag}(?!-|\d+:\d){_ARGUMENT}")
        for names, flag in _COMMANDS.items()
        for name in names.split()
    ),
)  # fmt: skip

# The last word of a name under which a secret is kept, and then all that may stand between that and its value.
_NAME_CUES = "pass pw secret token key auth credential psk"
_NAMED = (
    r"(?i)(?P<word>pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|auth|credentials?|psk)"
    r"(?:[_.-]?(?:\d{1,2}|base|data|value|string|b64|base64|prod|production|staging|dev|old|new|confirmation))?"
    r"""(?:(?P<close>\\*["']\]?)?(?P<sign>(?:(?:: ?&?| )(?:str|string|SecretStr))?[ \t]*(?::=|=>|[?]?=(?!=))"""
    r"""|[ \t*]*:\**(?= )|[ \t]*:)"""
    r"[ \t]*(?:[|>]-?\r*\n *|(?-i:[bru])(?=\\*[\"']))?"
    r"""|(?P<pair>\\*["']?,?\s+(?:\d+\s+)?\\*"?value\\*"?[:=] ?|\\*["'], ?(?=\\*["'])|\((?=\\*["'])"""
    r"""|\\*" \{[^{}]{0,150}?default += )"""
    r"|(?P<tag>>(?:<!\[CDATA\[)?)(?=[^<\n]{1,200}</)|(?P<space> +))"
    + _VALUE
    % (r"(?=\S{0,256}?(?:\s|$)|)" + _BARE + "{1,256}+")
)
_BEFORE_A_SPACE = r"(?:\s--?|ENV |\sset )[\w.:/-]++$|(?: PASSWORD|(?i:(?:with|encrypted) password))$"
_SECRET_KEY = (
    r"(?i)(?:api|secret|access|private|priv|encryption|signing|master|license|account|auth|client|app|session|admin"
    r"|subscription|shared|service|role|hmac|jwt|aes|tls|consumer|application|deploy|webhook)[_. -]?$"
)
# A token for paging or parsing, and the folder that a shell is in.
_NO_SECRET = r"(?i)(?:(?:page|next|continuation|sync|cancel\w*|[bep][oa][sd]|unk)_?token|^(?-i:(?:OLD)?PWD)|bypass)$"
# Words as programmers join them. A random text is not of this shape.
_WORDS = r"(?:(?:[a-z]{2,15}+|[A-Z][a-z]{1,15}+|[A-Z]{2,15}+(?![a-z])|[A-Z]{2,5}(?=[A-Z][a-z])|\b[a-zA-Z]\b|[_. -])++)"
_STOCK = (
    "pass(?:word|wd|phrase)?|pwd?|secrets?|tokens?|keys?|api|auth|access|creds?|credentials?|my|the|some|a|an|new|old|"
    "test|dummy|fake|sample|foo|bar|baz|user|value|here|bearer|basic|true|false|yes|no|on|off|none|null|nil|undefined|"
    "str|string|bytes|bool|boolean|int|number|text|any|required|optional|empty|unset|hidden|masked|todo|default|"
    "change|me|invalid|wrong|bad|include|omit|same|origin|env|file|stdin|prompt|not|set|from|expired|github|hash|hashed|db"
)
_PLACEHOLDER = (
    rf"(?i:(?:(?:{_STOCK})[_ :-]?){{1,5}}\W?$|your|example|placeholder|replace|\W*redacted|\[forgotten)"
    r"|.*?(?:xxx|XXX|\.\.\.|…|\*\*\*)"
    r"|[\W_]*$|.*?(?:\$[{(]|\{\{|#\{)|\$(?:[A-Z_][A-Z\d_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d|env:\w+)(?:$|[-/:.\[)\"'\\])"
    r"|<[\w -]+(?:>|$)|\{[\w.\[\]()'\"]*\}|%(?:[-\d.]*[a-z]\b|\(|\w+%)|[A-Z]+(?:_[A-Z\d]+)+$|__\w+__$|@\w+@$"
    r"|(?:~|\.\.?|/(?:run|etc|home|var|tmp|usr|opt|path|root|mnt|dev|Users))/|[\w./-]+\.(?:pem|key|json|txt|ya?ml)$"
    r"|(?:https?|op|vault|file|arn):|\+[\w.]+[(+]$|\\+x|required\|"
)
_NAME = r"[$@]?[A-Za-z_](?:[a-zA-Z_]|\d{1,3}+(?![a-z]))*+"
_PATH = rf"[&*!(\[{{]*{_NAME}(?:(?:\??\.|::|->){_NAME})*+"
_INDEX = r"(?:\+\+|--)[a-z]+\]|[a-z]+(?:\+\+|--|[+-]\d)\]"
_CALL = rf"{_PATH}!?(?:[(\[{{<](?:$|[)\]}}]|\d+[\]:,)]|:|{_INDEX}|{_PATH}(?:$|[,=(\[{{)\]}}>:]))|[)\]}}?!]*$)"


class Redactor:
    def __init__(self, well_known: bool = True, patterns: Sequence[str] = ()) -> None:
        self._well_known = well_known
        self._patterns = [_users_pattern(text) for text in patterns]
        self._seconds = _SECONDS
        # The digests of texts that hold no secret. A block comes here when it is archived, and whenever it is read.
        self._clean: set[bytes] = set()
        # Set when a pattern first overruns its time, for whoever can show it to the user.
        self.warning = ""

    def __call__(self, text: str) -> str:
        if (digest := xxh3_128_digest(to_bytes(text))) in self._clean:
            return text
        spans = [*self._spans(text), *self._spans_behind_colours(text)]
        if not spans:
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(digest)
            return text
        redacted = _marked(text, spans := _joined(spans))
        return _marked_in_strings(text, spans) if not is_json(redacted) and is_json(text) else redacted

    def _spans(self, text: str) -> list[Span]:
        return [*(_known_spans(text) if self._well_known else ()), *self._users_spans(text)]

    def _spans_behind_colours(self, text: str) -> Iterator[Span]:
        """`grep --color` puts its codes between a secret and its name."""
        if not (codes := colour_spans(text)):
            return
        removed = [0, *accumulate(end - start for start, end in codes)]
        places = [start - before for (start, _), before in zip(codes, removed, strict=False)]
        for start, end, kind in self._spans(uncoloured(text)):
            yield start + removed[bisect_right(places, start)], end + removed[bisect_left(places, end)], kind

    def _users_spans(self, text: str) -> Iterator[Span]:
        """A text on which a pattern does not end may hold anything, so all of it goes."""
        deadline = time.monotonic() + self._seconds + _SECONDS_A_CHAR * len(text)
        for pattern in self._patterns:
            try:
                for form in {text, _unescaped(text)}:
                    for match in pattern.finditer(form, timeout=max(deadline - time.monotonic(), _SECONDS_ONCE_SLOW)):
                        start, end = match.span("secret" if "secret" in pattern.groupindex else 0)
                        mark = text.rfind(_MARK, max(start - 60, 0), start + len(_MARK))
                        if end > start and (mark < 0 or "]" in text[mark:start]):
                            yield start, end, "secret"
            except (TimeoutError, MemoryError):
                if self._seconds == _SECONDS:
                    from logging import getLogger

                    cause = f"redact_pattern {pattern.pattern!r:.80} takes too long on some texts, which are left out."
                    self.warning = f"{cause} Rewrite it with no repeat inside a repeat."
                    getLogger("doxa").warning(self.warning)
                self._seconds = _SECONDS_ONCE_SLOW
                yield 0, len(text), _TOO_SLOW
                return


def _users_pattern(text: str) -> Any:
    """Python's own syntax, in an engine that can be stopped. That engine writes counted repeats out."""
    import regex

    counts = [(int(count), bool(group)) for group, count in re.findall(r"(\)?)\{(\d{1,12})", text)]
    if prod(n or 1 for n, is_group in counts if is_group) * sum(n for n, _ in counts) > _MOST_REPEATS:
        raise DoxaError(f"redact_pattern {text!r:.80} counts over {_MOST_REPEATS:,} repeats. Use + for a long run.")
    try:
        re.compile(text)
        return regex.compile(text)
    except (re.error, regex.error, RecursionError, OverflowError) as error:
        raise DoxaError(f"redact_pattern {text!r:.80} is not a regular expression: {error}. Mend it.") from None


def _unescaped(text: str) -> str:
    """With the line breaks and tabs that a JSON string escapes, and with every character at its place."""
    if "\\" not in text:
        return text
    return text.replace("\\\\n", "\r\r\n").replace("\\n", "\r\n").replace("\\r", "\r\r").replace("\\t", " \t")


def _known_spans(text: str) -> Iterator[Span]:
    finder, rules = _cues()
    plain, done = "", 0
    for offset in range(0, len(text), _CHUNK_CHARS):
        # One byte for each character, so that places carry over.
        chunk = text[offset : offset + _CHUNK_CHARS + _LONGEST_CUE].encode("ascii", "replace").lower()
        for cue, start, _ in finder.find_matches_as_indexes(chunk, overlapping=True):
            if offset + start >= done:
                plain = plain or _unescaped(text)
                pattern, judge = rules[cue]
                reach = offset + start + _JUDGED_CHARS if judge is _named else len(plain)
                match = _compiled(pattern).match(plain, offset + start, reach)
                for span in judge(match) if match else ():
                    # A rule may reach past other cues to its secret.
                    done = span[1] if span[0] <= offset + start + _LONGEST_CUE else done
                    yield span


@cache
def _cues() -> tuple[BytesAhoCorasick, list[Rule]]:
    prefixes = [(prefix, kind) for kind, listed in _PREFIXES.items() for prefix in listed.split()]
    rules: list[tuple[str, Rule]] = [
        *((prefix.lower(), (_RUN, partial(_prefixed, prefix, kind))) for prefix, kind in prefixes),
        *((cue, (pattern, partial(_formed, kind))) for cues, kind, pattern in _FORMS for cue in cues.split()),
        *((cue, (_NAMED, _named)) for cue in _NAME_CUES.split()),
        ("@tcp(", ("@", _before_an_address)),
        ("cookie", (_COOKIES, _cookies)),
    ]
    finder = BytesAhoCorasick([cue.encode() for cue, _ in rules], implementation=Implementation.DFA)
    return finder, [rule for _, rule in rules]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)


def _is(pattern: str, text: str) -> bool:
    return _compiled(pattern).match(text) is not None


def _prefixed(prefix: str, kind: str, run: re.Match[str]) -> Iterator[Span]:
    stretches = _compiled("[A-Za-z0-9]{12,}").findall(run[0], len(prefix), _JUDGED_CHARS)
    if run[0].startswith(prefix) and any(not _is(_WORDS + r"\d{0,4}$|(.)\1*$", stretch) for stretch in stretches):
        yield *run.span(), kind


def _formed(kind: str, match: re.Match[str]) -> Iterator[Span]:
    group = next(name for name in ("secret", "quoted", "bare") if match.groupdict().get(name) is not None)
    if kind == "private key" or not _is(_PLACEHOLDER, match[group][:_JUDGED_CHARS]):
        yield *match.span(group), kind


def _cookies(header: re.Match[str]) -> Iterator[Span]:
    """Each long value. Short ones are a theme or a language."""
    for pair in _compiled(r"([\w.-]++)=([^\s;\\]{8,})").finditer(header.string, *header.span(1)):
        is_attribute = pair[1].lower() in ("path", "domain", "expires", "max-age")
        if not (is_attribute or _is(_PLACEHOLDER, pair[2]) or _is(_WORDS + "$", pair[2])):
            yield *pair.span(2), "cookie"


def _before_an_address(at: re.Match[str]) -> Iterator[Span]:
    """As in Go's `user:password@tcp(host)/db`."""
    login = _compiled(r"""\w:([^\s"':]{3,})$""").search(at.string, max(at.start() - 100, 0), at.start())
    if login and not _is(_PLACEHOLDER, login[1]):
        yield *login.span(1), "password"


def _named(match: re.Match[str]) -> Iterator[Span]:
    """The value that a file, a command or a program gives to a name such as `db_password`."""
    text, at = match.string, match.start()
    # After a mere space, only a flag, a command such as `ENV` or SQL's `PASSWORD` has a value.
    if match["space"] and not _compiled(_BEFORE_A_SPACE).search(text, max(at - 40, 0), match.end("word")):
        return
    before = text[max(at - 120, 0) : at].rpartition("\n")[2]
    lead = before.rstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")
    name, word = before[len(lead) :] + match["word"], match["word"].lower()
    is_quoted, is_variable = match["quote"] is not None, name.isupper()
    if match["space"] and not (is_quoted or name.startswith("-") or "_" in name):
        return
    start, end = match.span("quoted") if is_quoted else _bare_span(match, lead, name)
    value = text[start:end]
    if len(value) < 4 or _is(_PLACEHOLDER, value) or _compiled(_NO_SECRET).search(name):
        return
    # A test's verdict, and a list of names.
    if name == "PASS" and match["sign"] == ":":
        return
    if match["pair"] and match["pair"].endswith((",", ", ")) and not lead.rstrip("\\\"'").endswith("("):
        return
    is_password = word.startswith(("pass", "pw", "psk"))
    is_random = " " not in value and not _is(rf"(?:{_WORDS}|[/:,*]|\b\d{{1,4}}\b)*+$", value)
    if word == "key" and not _compiled(_SECRET_KEY).search(before):
        # Any table has keys. Only a variable's long and random one is a secret.
        is_secret = is_variable and "PUB" not in name and is_random and _is(r"(?=.*\d)[\w+/=:-]{24,}$", value)
    elif word in ("password", "passwd", "passphrase", "secret") or (is_variable and "_" in name and word != "auth"):
        # People choose words. But words that speak of a secret are a label, a message or another name.
        is_label = _is(rf"(?i)(?:.*[\W_])?{word[:4]}|.*[ .]\w+[.:!?] ?$|\s", value) or not value.isascii()
        is_secret = is_random or not (is_label or (match["pair"] and not is_variable))
    else:
        is_secret = is_random and len(value) >= (6 if is_password else 8) and not _is(r"[\d.]+$", value)
    if is_secret and (is_quoted or not _is_code(match, lead, name, value, text[end : end + 80])):
        if match.end() == match.endpos and (whole := match.re.match(text, at)):
            start, end = whole.span("quoted") if whole["quote"] else _bare_span(whole, lead, name)
        yield start, end, "password" if is_password else "secret"


def _bare_span(match: re.Match[str], lead: str, name: str) -> tuple[int, int]:
    """Where a value with no quotation marks ends depends on what it stands in."""
    text, (start, end) = match.string, match.span("bare")
    if match["tag"]:
        return start, start + len(text[start : text.index("<", start)].removesuffix("]]>"))
    stop = "&" if lead.endswith(("?", "&")) else ";" if lead.endswith(";") or name in ("Password", "Pwd") else None
    value = text[start:end].partition(stop)[0] if stop else text[start:end]
    if not name.isupper():
        value = _compiled(r"[&,;][a-zA-Z_]{3,}=").split(value)[0]
    is_enclosed = any(sign in lead for sign in "({[")
    return start, start + len(value.rstrip(",;)]}" if is_enclosed and "(" not in value else ",;"))


def _is_code(match: re.Match[str], lead: str, name: str, value: str, after: str) -> bool:
    """Whether a value with no quotation marks is a name, an expression or a word of a sentence."""
    is_tight = match["sign"] == "=" and match.start("bare") == match.end("sign")
    if match["tag"] or (is_tight and name.isupper() and not lead.rstrip().endswith(("(", ",")) and after[:1] != ","):
        return _is(_PATH + r"[(\[](?:$|[\\\"']|[a-z_.]*[)\]]$)", value)
    if match["sign"] and match["sign"].endswith(":="):
        return True
    if value.isdigit():
        return len(value) < 6
    if not _is(_CALL, value):
        return _is(
            r"[\d.]+$|\[\]|[/(\[{].*[\\|^,]|\W*[\w.]*[(\[{][bfr]?\\*[\"']|\w+(?:\.\w+)+\(|\w+\):|\w+\(.*\)$",
            value,
        )
    if not value.replace("_", "").rstrip("!?").isalnum():
        return True
    if _is(r"\D*\d", value):
        return _is(rf"{_WORDS}(?:\d|16|32|64|256){_WORDS}?$", value) and after[:1] in (",", ")")
    if not _is(_WORDS + "$", value):
        return False
    # A plain word is a value only in a setting that stands alone, or among a command's arguments.
    if match["space"] or "_" in value or _is(r"[,)}]| *[-+*/|?=:{]", after) or lead.rstrip().endswith(("(", ",")):
        return True
    if is_tight:
        return name.startswith(("self.", "this."))
    indent = r"(?:\s*\d+[\t→])?" if "=" in (match["sign"] or "") else r"[\s\d→+-]*"
    return not (_is(rf"""(?:.*")?{indent}$""", lead) and _is(r"[ \r]*(?:$|\n|#|\")", after))


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if joined and start < joined[-1][1]:
            start, last_end, kind = joined.pop()
            end = max(end, last_end)
        joined.append((start, end, kind))
    return joined


def _marked(text: str, spans: list[Span]) -> str:
    kept, position = [], 0
    for start, end, kind in spans:
        kept += [text[position:start], f"{_MARK}{kind}]"]
        position = end
    return "".join(kept) + text[position:]


def _marked_in_strings(text: str, spans: list[Span]) -> str:
    """A call's arguments stay JSON: a mark keeps within its string, and a number becomes a string."""
    ends = [end for _, end, _ in spans]

    def mend(match: re.Match[str]) -> str:
        edge = int(match[0].startswith('"'))
        low, high = match.start() + edge, match.end() - edge
        reaching = spans[bisect_left(ends, low + 1) : bisect_left(ends, high) + 1]
        inside = [(max(start, low) - low, min(end, high) - low, kind) for start, end, kind in reaching if start < high]
        if not inside or text.startswith(":", match.end()):
            return match[0]
        marked = f'"{_marked(text[low:high], inside)}"'
        return marked if is_json(marked) else f'"{_MARK}{inside[0][2]}]"'

    return _compiled(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*').sub(mend, text)


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list | str)
    except (ValueError, RecursionError):
        return False
