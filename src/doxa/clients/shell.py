"""Which files a shell script reads and changes, and which check it runs."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import structs

from doxa.clients.actions import ANY_FILE, Call, FileChange, FileRead, Replacement
from doxa.clients.commands import SHELLS, Command, split
from doxa.patterns import deferred
from doxa.text import may_cover, placed

# A command's words.
Check = tuple[str, ...]

_PRINTED = deferred(r"(\d{1,9})(?:,(\d{1,9}))?p")
_IN_PLACE = deferred(r"-[Ern]*i.*|--in-place.*")
_SUBSTITUTION = deferred(r"s([/|#,:])((?:(?!\1)[^\\\n]|\\.)+)\1((?:(?!\1)[^\\\n]|\\.)*)\1(g?)")
# What means the same to every sed and to Python: plain characters, a dot, and escaped marks.
_PLAIN_PATTERN = deferred(r"(?:[^\\*\[\]^$]|\\[./\[\]*^$])+")
_PLAIN_REPLACEMENT = deferred(r"(?:[^\\&$`]|\\[./&])*")
_ESCAPE = deferred(r"\\(.)")


def _printed_lines(command: Command) -> range | None:
    found = _PRINTED.fullmatch(command.words[2]) if len(command.words) == 3 and command.words[1] == "-n" else None
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else None


def _sed_changes(command: Command) -> Iterator[FileChange]:
    if not any(map(_IN_PLACE.fullmatch, command.flags)):
        return
    count = max(command.flags.count("-e"), 1)
    replacements = [_substitution(script) for script in command.operands[:count]]
    is_followed = set(command.flags) <= {"-i", "-e"} and None not in replacements
    for path in command.operands[count:]:
        if is_followed:
            yield FileChange(path=path, how="edit", replacements=tuple(filter(None, replacements)))
        else:
            yield FileChange(path=path, how="touch")


def _substitution(script: str) -> Replacement | None:
    found = _SUBSTITUTION.fullmatch(script)
    if not (found and _PLAIN_PATTERN.fullmatch(found[2]) and _PLAIN_REPLACEMENT.fullmatch(found[3])):
        return None
    pattern = "".join("." if part == "." else re.escape(part[-1]) for part in re.findall(r"\\?.", found[2]))
    return Replacement(old=pattern, new=_ESCAPE.sub(r"\1", found[3]), match="pattern", everywhere=bool(found[4]))


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SILENT = _names("cd pushd popd export set source . true ( )")
_FILTERS = _names("head tail grep egrep rg tee cat sort uniq cut wc sed awk less tr jq")
# Programs whose failure says only that something was not there.
_LOOKUPS = _FILTERS | _SILENT | _names("ls find fd which type test [ stat file diff cmp echo printf pwd nl tree sleep")
_GIT_LOOKUPS = _names("status diff log show grep ls-files rev-parse cat-file config branch blame ls-tree remote")
# These show an issue or a pull request, whose text often quotes an error.
_FORGE_LOOKUPS = deferred(r"(?:gh|glab) (?:issue|pr|mr|release) (?:view|list|diff|status)")
_GIT_CHANGES_TREE = _names("checkout switch restore stash merge rebase pull revert cherry-pick apply am clean")
_COMMIT = deferred(r"(?:--source=)?(?:HEAD|(?P<hash>[0-9a-f]{7})[0-9a-f]{0,33})(?P<parent>[~^]\d*)?")
_FORMATTERS = _names("black isort rustfmt autopep8 yapf dos2unix")
_FORMATS = _names("format fmt")
_REWRITES = _names("--write --fix --in-place --inplace")
_REWRITES_WITH = {"-w": _names("gofmt goimports gofumpt prettier shfmt"), "-i": _names("clang-format")}
_ONLY_CHECKS = _names("--check --diff --dry-run --check-formatted")
# The file in which a package manager lists a project's dependencies, and the commands that change that list.
_MANIFESTS = {
    "package.json": deferred(
        r"(?:npm|pnpm|yarn|bun) (?:add|remove|rm|uninstall|(?:i|install|up|upgrade)(?: -[DES]| --save\S*)* [^-])"
    ),
    "pyproject.toml": deferred(r"(?:uv|poetry|pdm) (?:add|remove) "),
    "go.mod": deferred(r"go get "),
    "Cargo.toml": deferred(r"cargo (?:add|remove) "),
    "Gemfile": deferred(r"bundle (?:add|remove) "),
    "composer.json": deferred(r"composer (?:require|remove) "),
}
_LEAVES_THE_MANIFEST = _ONLY_CHECKS | _names("-g --global --no-save --script")
_NAMES_A_PACKAGE = _names("-w --workspace -F --filter -p --package --prefix")
_INTERPRETERS = deferred(r"python[\d.]*|node|ruby|perl|php|deno|bun")
_WRITES_A_FILE = deferred(r"write_text|write_bytes|writeFile|File\.write|open\([^)\n]*['\"][wa]b?\+?['\"]|inplace")
_PATH_IN_CODE = deferred(r"""['"]([\w./-]*\w\.[A-Za-z]\w{0,7})['"]""")
_DIFF_TARGET = deferred(r"^\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
_LINE_COUNT = deferred(r"(?:-n ?|-|--lines=)(\+?\d{1,9}) ?(.*)")
_EXPANDS = deferred(r"[$`{]")
_UNKNOWN_FOLDER = "/$OLDPWD"
_TASK_RUNNERS = _names("make just mise task npm pnpm yarn")
_RUNS_ANYTHING = SHELLS | _names("eval source . xargs tar unzip rsync ed ex vi vim nvim tsx ts-node")
_LEAVES_FILES = _LOOKUPS | _names("git gh mkdir touch chmod rm mv cp")
_CHECK = deferred(r"test|spec|check|lint|build|compile|verify|vet|tsc|mypy|ruff|clippy|tox|gradle|mvn|\bci\b")
# Flags that choose some of the tests, and those whose value says only how to run them.
_NARROWS = deferred(
    r"-(?:run|skip|k|m|t|g|p|short|-(?:grep|filter|test\w*|lf|last-failed|deselect|ignore|package))(?:=|$)"
)
_TAKES_A_VALUE = _names("-count -timeout -n -j --timeout --tb --maxfail --reporter")


@lru_cache(maxsize=1024)
def read(script: str, folder: str) -> Call:
    reads: list[FileRead | None] = []
    changes: list[FileChange] = []
    suspects: list[str] = []
    # The folder of each subshell that is open.
    folders, runs_in = [folder], ""
    for command in split(script):
        if command.program in ("(", ")"):
            folders = [*folders, folders[-1]] if command.program == "(" else folders[:-1] or folders
        elif command.program in ("cd", "pushd", "popd"):
            is_known = command.is_certain and command.operands
            folders[-1] = placed(folders[-1], command.operands[0]) if is_known else _UNKNOWN_FOLDER
        elif command.after == "|" and reads:
            reads[-1] = reads[-1] and _narrowed(reads[-1], command)
        elif command.program not in _SILENT or not command.is_certain:
            found = _read(command) if command.is_certain else None
            path = placed(folders[-1], found.path) if found else ""
            reads.append(structs.replace(found, path=path) if found and not _EXPANDS.search(path) else None)
        changes += (one for change in _changes(command) for one in _in_folder(change, folders[-1], command.is_certain))
        suspects += _suspects(command)
        runs_in = runs_in if _only_looks(command) else folders[-1]
    return Call(
        purpose="run",
        subject=script,
        reads=() if changes or None in reads else tuple(filter(None, reads)),
        changes=tuple(changes),
        suspects=tuple(dict.fromkeys(suspects)),
        runs_in=runs_in,
        ends_in=folders[0] if folders[0] != folder else "",
    )


def checks_of(script: str) -> list[Check]:
    """The commands that do more than look, without what only filters their output."""
    return [tuple(command.words) for command in split(script) if command.words and not _only_looks(command)]


def git_verbs(script: str) -> list[str]:
    return [_git_verb(command) for command in split(script) if command.program == "git"]


def undoings(script: str) -> Iterator[tuple[str, bool]]:
    """What git takes back: a short hash, a file's name or `ANY_FILE`. Each with whether that reaches into commits.

    An empty name stands where it brings work back again.
    """
    for command in (one for one in split(script) if one.program == "git"):
        verb, named = _git_verb(command), _git_operands(command)[1:]
        commits = [found for word in command.words if (found := _COMMIT.fullmatch(word))]
        goes_back = any(found[0] != "HEAD" for found in commits)
        restores = verb == "restore" or (verb == "checkout" and {"--", "."}.intersection(command.words))
        if "--abort" in command.flags or (verb == "stash" and named[:1] in (["pop"], ["apply"])):
            yield "", False
        elif verb == "revert":
            yield from ((found["hash"] or ANY_FILE, True) for found in commits if not found["parent"])
        elif restores and (parents := [found["hash"] for found in commits if found["hash"] and found["parent"]]):
            yield parents[0], True
        elif restores:
            yield from ((posixpath.basename(change.path), goes_back) for change in _git_changes(command))
        elif (verb, len(named)) == ("reset", len(commits)) and "--hard" in command.flags:
            yield ANY_FILE, goes_back
        elif verb == "stash" and named[:1] in ([], ["push"], ["save"]) and "--" not in command.flags:
            yield ANY_FILE, False


def is_a_test(check: Check) -> bool:
    """Whether it tests, lints or builds, by its first words."""
    return check[0] != "git" and (check == ("make",) or bool(_CHECK.search(" ".join(check[:4]))))


def stands_for(later: Check, earlier: Check) -> bool:
    """Whether a run that has passed is sure to have done all that an earlier one did."""
    (tool, paths, choice), (other_tool, other_paths, other_choice) = _parts(later), _parts(earlier)
    if tool[0] == "go":
        # There a folder is one package, and only `...` takes in those below it.
        wide = [path for path in paths if path.endswith("...")]
        is_as_wide = all(path in paths or any(_holds(own, path) for own in wide) for path in other_paths or ".")
    else:
        is_as_wide = not paths or all(any(_holds(own, path) for own in paths) for path in other_paths or ".")
    return later == earlier or bool(tool == other_tool and choice in ((), other_choice) and is_as_wide)


def may_reach(later: str, earlier: str) -> bool:
    """Whether a run in one folder may have done the work of a run in another. One package's is not the next one's."""
    return not (later and earlier) or may_cover(later, earlier)


def may_stand_for(later: Check, earlier: Check) -> bool:
    """Whether it may have: a task runner hides what it runs, and two choices of tests may overlap."""
    (tool, paths, choice), (other_tool, other_paths, other_choice) = _parts(later), _parts(earlier)
    if tool != other_tool:
        kinds = [set(_CHECK.findall(" ".join(words))) for words in (tool, other_tool)]
        return bool(kinds[0] & kinds[1]) or (tool[0] in _TASK_RUNNERS and is_a_test(later) and is_a_test(earlier))
    overlaps = any(_holds(one, other) or _holds(other, one) for one in paths for other in other_paths)
    names, other_names = (re.findall(r"\w{4,}", " ".join(words[1::2])) for words in (choice, other_choice))
    is_same_choice = not (names and other_names) or any(a in b or b in a for a in names for b in other_names)
    return is_same_choice and (overlaps or not (paths and other_paths))


def _parts(check: Check) -> tuple[Check, Check, Check]:
    """The program with its verbs, the paths that it is given, and the flags that choose tests, each with its value."""
    tool, paths, choice, words = [posixpath.basename(check[0])], list[str](), list[str](), iter(check[1:])
    for word in words:
        if _NARROWS.match(word):
            choice += (
                word.split("=", 1) if "=" in word else (word, "" if word in ("-short", "--lf") else next(words, ""))
            )
        elif word in _TAKES_A_VALUE:
            next(words, "")
        elif not word.startswith("-"):
            (paths if re.search(r"[/.]|::", word) else tool).append(word)
    return tuple(tool), tuple(paths), tuple(choice)


def _holds(outer: str, inner: str) -> bool:
    outer, inner = (posixpath.normpath(path.removesuffix("...") or ".") for path in (outer, inner))
    return outer in (inner, ".") or inner.startswith((outer + "/", outer + "::"))


def _only_looks(command: Command) -> bool:
    if command.program == "git":
        return _git_verb(command) in _GIT_LOOKUPS
    return command.program in _LOOKUPS or bool(_FORGE_LOOKUPS.fullmatch(" ".join(command.words[:3])))


def _suspects(command: Command) -> list[str]:
    """A script or a task may change any file, and another program those that it is given. A test is taken not to."""
    program, words = command.program, command.words
    is_script = bool(_INTERPRETERS.fullmatch(program) and command.operands and not {"-c", "-e", "-"} & set(words))
    is_own = bool(words) and "/" in words[0] and not words[0].startswith("/") and not _INTERPRETERS.fullmatch(program)
    if (program in ("source", ".") and "activate" in words[-1]) or (words and is_a_test(tuple(words[:3]))):
        return []
    if (
        is_script
        or is_own
        or program in _RUNS_ANYTHING | _TASK_RUNNERS
        or {"-exec", "-delete", "generate"} & set(words)
    ):
        return [ANY_FILE]
    if program in _LEAVES_FILES and not ("inplace" in words or (program == "sort" and "-o" in words)):
        return []
    return [posixpath.basename(word.rpartition("=")[2]) for word in words[1:] if re.fullmatch(r"\S+\.\w+", word)]


def _in_folder(change: FileChange, folder: str, is_certain: bool) -> Iterator[FileChange]:
    """Where it is not sure that a change was made, or to which file, each file that it may reach is touched."""
    paths = [placed(folder, path) for path in (change.path, *[change.text] * (change.how == "move"))]
    if change.path == ANY_FILE or any(_EXPANDS.search(posixpath.basename(path)) for path in paths):
        yield FileChange(path=ANY_FILE, how="touch")
    elif is_certain and not any(map(_EXPANDS.search, paths)):
        yield structs.replace(change, path=paths[0], text=paths[-1] if change.how == "move" else change.text)
    else:
        for path in paths:
            yield FileChange(path=f"*/{posixpath.basename(path)}" if _EXPANDS.search(path) else path, how="touch")


def _read(command: Command) -> FileRead | None:
    """The one file that a command prints, whole or in part."""
    path = command.words[-1] if command.words[1:] else ""
    if not path or path.startswith("-") or command.outputs or re.search(r"[*?]", path):
        return None
    if command.program in ("cat", "nl"):
        is_numbered = command.words[:-1] in (["cat", "-n"], ["nl", "-ba"])
        return FileRead(path=path, is_numbered=is_numbered) if is_numbered or command.words == ["cat", path] else None
    return _narrowed(FileRead(path=path), Command(command.words[:-1]))


def _narrowed(whole: FileRead, command: Command) -> FileRead | None:
    """What is left of a file's text behind a filter. None unless that is a run of its lines."""
    if whole.first != 1 or whole.count is not None:
        return None
    if command.program == "sed" and (lines := _printed_lines(command)):
        return structs.replace(whole, first=lines.start, count=len(lines))
    given = _LINE_COUNT.fullmatch(" ".join(command.words[1:]) or "-10")
    if not given or given[2]:
        return None
    if command.program == "head":
        return structs.replace(whole, count=int(given[1]))
    if command.program == "tail":
        return structs.replace(whole, first=int(given[1]) if given[1].startswith("+") else None)
    return None


def _changes(command: Command) -> Iterator[FileChange]:
    program, operands, flags = command.program, command.operands, set(command.flags)
    targets = command.outputs + ([(path, "-a" in flags) for path in operands] if program == "tee" else [])
    is_verbatim = (command.words == ["cat"] or program == "tee") and command.is_literal
    for path, is_appended in targets:
        if path.startswith("/dev/"):
            continue
        if is_verbatim:
            yield FileChange(path=path, how="append" if is_appended else "write", text=command.document or "")
        else:
            yield FileChange(path=path, how="touch" if is_appended else "overwrite")

    if program == "git" and _git_verb(command) in ("mv", "rm"):
        program, operands = _git_verb(command), operands[1:]
    if program in ("sed", "gsed"):
        yield from _sed_changes(command)
    elif program == "rm" and "--cached" not in flags:
        yield from (FileChange(path=path, how="delete") for path in operands)
    elif program in ("mv", "cp") and operands[1:]:
        yield from _copies(operands[:-1], operands[-1], is_moved=program == "mv")
    elif program == "git":
        yield from _git_changes(command)
    else:
        yield from (FileChange(path=path, how="touch") for path in _touched(command))


def _copies(sources: list[str], target: str, is_moved: bool) -> Iterator[FileChange]:
    for source in sources:
        # A name with no suffix is taken for a folder, unless the source has none either.
        has_suffix = ["." in posixpath.basename(path).lstrip(".") for path in (source, target)]
        is_folder = len(sources) > 1 or target.endswith(("/", ".")) or has_suffix == [True, False]
        path = posixpath.join(target, posixpath.basename(source)) if is_folder else target
        yield FileChange(path=source, how="move", text=path) if is_moved else FileChange(path=path, how="overwrite")


def _git_operands(command: Command) -> list[str]:
    """From its verb on."""
    return command.operands[1:] if command.words[1:2] in (["-C"], ["-c"]) else command.operands


def _git_verb(command: Command) -> str:
    return next(iter(_git_operands(command)), "")


def _git_changes(command: Command) -> Iterator[FileChange]:
    verb, named, flags = _git_verb(command), _git_operands(command)[1:], set(command.flags)
    is_new_branch = bool(flags & {"-b", "-c"}) and len(named) == 1
    only_looks = named[:1] in (["list"], ["show"], ["drop"]) or bool(flags & _ONLY_CHECKS)
    only_looks |= "--staged" in flags and "--worktree" not in flags
    if "--hard" not in flags and (verb not in _GIT_CHANGES_TREE or is_new_branch or only_looks):
        return
    paths = command.words[command.words.index("--") + 1 :] if "--" in flags else named if verb == "restore" else []
    if paths:
        yield from (FileChange(path=path, how="overwrite") for path in paths if path != ".")
    if not paths or "." in paths:
        yield from (FileChange(path=path, how="touch") for path in _patched(command))


def _patched(command: Command) -> list[str]:
    return _DIFF_TARGET.findall(command.document or "") or [ANY_FILE]


def _touched(command: Command) -> list[str]:
    """The files that a patch, a package manager, a formatter or a script on the command line changes."""
    program, flags, line = command.program, set(command.flags), " ".join(command.words)
    if manifest := next((name for name, change in _MANIFESTS.items() if change.match(line)), ""):
        is_elsewhere = any(flag.partition("=")[0] in _NAMES_A_PACKAGE for flag in flags)
        return [] if flags & _LEAVES_THE_MANIFEST else [f"*/{manifest}" if is_elsewhere else manifest]
    if program == "patch":
        return _patched(command)
    if program == "xargs" or (program == "find" and "-exec" in flags):
        has_edit = {"sed", "perl"} & set(command.words) and any(re.match(r"-\w*i", flag) for flag in flags)
        return [ANY_FILE] if has_edit or flags & _REWRITES else []
    is_in_place = program == "perl" and any(re.fullmatch(r"-\w*i.*", flag) for flag in flags)
    if _INTERPRETERS.fullmatch(program) and not is_in_place:
        code = command.document or line
        return (list(dict.fromkeys(_PATH_IN_CODE.findall(code))) or [ANY_FILE]) if _WRITES_A_FILE.search(code) else []
    rewrites = flags & _REWRITES or any(program in _REWRITES_WITH.get(flag, ()) for flag in flags)
    formats = program in _FORMATTERS or (program not in _LOOKUPS and _FORMATS.intersection(command.operands[:2]))
    if not (rewrites or formats or is_in_place) or flags & _ONLY_CHECKS:
        return []
    return [path for path in command.operands if re.fullmatch(r"[\w./*~-]*[\w*]\.\w+", path)] or [ANY_FILE]
