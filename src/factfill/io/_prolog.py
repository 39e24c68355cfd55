"""Ground atoms, as Prolog, clingo, Aleph, Popper and Alchemy write them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..progress import log
from ._files import File
from ._rows import rows_from_tuples, place
from ._query_syntax import parse_query
from ._text import join_lines, read_lines

_CLINGO = ".lp", ".asp"
PROLOG = ".pl", ".pro", ".prolog", *_CLINGO

# Repeats are written (?>(?:x)*), since before Python 3.11.5 (?:x)*+ can keep a half-matched x.
_QUOTED = "|".join(
    rf"{mark}(?>(?:[^{mark}\\\n]|\\x[0-9a-fA-F]+\\|\\[0-7]+\\|\\\r\n|\\.|{mark}{mark})*){mark}"
    for mark in "'\"`"
)
_GAP = r"(?>(?:\s+|%[^\n]*|/\*.*?\*/)*)"
_SIMPLE_FACT = re.compile(
    _GAP + r"([a-z]\w*)\(([a-z0-9]\w*+(?>(?:, ?[a-z0-9]\w*+)*))\)\.(?=\s)", re.DOTALL
)
_TOKEN = re.compile(
    rf"{_GAP}(?:(?P<quoted>{_QUOTED})"
    r"|(?P<word>0'(?:\\.|''|.)|-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\d\w*|\w+)"
    r"|(?P<end>\.(?=[\s%])|(?<=\))\.(?=-?[a-z]))"
    r"|(?P<mark>/\*|(?:(?!/\*)[-+*/\\^<>=~:.?@#&$])+|.))?",
    re.DOTALL,
)
_RULE_OPERATORS = {":-", "?-", "-->", "=>", ":~"}
_ESCAPE = r"\\(x[0-9a-fA-F]+\\?|[0-7]+\\?|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|c\s*|\r?\n[ \t]*|.)"
_ESCAPED = dict(zip("abefnrstv\\'\"`", "\a\b\x1b\f\n\r \t\v\\'\"`", strict=True))
_PLAIN_ATOM = re.compile(r"""(['"`])([a-z]\w*)\1""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LABELS = {"pos": True, "neg": False, "not": False}
_CONDITIONS = {"true": True, "fail": False, "false": False}
_LOADS = re.compile(r"(?:include|consult|ensure_loaded)\((?!library\()(.+)\)|\[(?!library\()(.+)\]")
# One atom that fills a line, so not `Paris(France),in,Europe(EU)`.
_ATOM_LINE = re.compile(r"[-!]?[^\W\d]\w*\((?:[^()\t]|\([^()]*\))*\)\s*(\.?)\s*(?:%.*|//.*)?")
_CLAUSE_LINE = re.compile(r"(?:[\d.]+ ?:: ?)?[a-z]\w*\([^()\t]*\)(?:\..*|\s*:-.*)")
_CLINGO_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*"|%(?!\*)[^\n]*)|%\*.*?\*%', re.DOTALL)
_SKIPPED_LINE = re.compile(r"\s*(?:$|%|//|/\*|#|:-)")

Token = tuple[str, str]
Atom = tuple[str, list[str], bool | None]
Row = tuple[int | None, str, list[str], bool | None]


class _ClauseError(Exception):
    pass


def are_atoms(lines: list[str]) -> bool:
    """Whether these first lines of a file are atoms, whatever its ending says."""
    lines = [line.strip() for line in lines if not _SKIPPED_LINE.match(line)]
    atoms = [x for x in lines if _ATOM_LINE.fullmatch(x) or _CLAUSE_LINE.fullmatch(x)]
    return 2 * len(atoms) > len(lines) and any("(" in line for line in atoms)


def read_atoms(file: File, text: str, encoding: str | None) -> pl.DataFrame:
    """The rows, with a further column `atom` that marks them for `name_by_arity`."""
    rows = pl.concat(_read_with_includes(file, text, encoding, {file.path.resolve()}))
    if file.ending == ".n":  # Aleph's negative examples
        rows = rows.with_columns(label=False)
    return rows.with_columns(atom=True)


def name_by_arity(rows: pl.DataFrame, expected: Collection[str]) -> pl.DataFrame:
    """Atoms of one name and two arities are two relations: `colour/1` and `colour/2`."""
    arity, relation = pl.col("arguments").list.len(), pl.col("relation")
    full = pl.format("{}/{}", relation, arity)
    clash = (arity.n_unique().over(relation, "atom") > 1) | full.is_in(list(expected))
    renamed = rows.filter(pl.col("atom") & clash).select(full.unique().sort()).to_series()
    if len(renamed):
        log.info(f"Predicates that share a name are told apart: {', '.join(renamed[:10])}.")
    name = pl.when(pl.col("atom") & clash).then(full).otherwise(relation)
    return rows.with_columns(relation=name).drop("atom")


def _read_with_includes(file: File, text: str, encoding: str | None, seen: set[Path]) -> Iterator[pl.DataFrame]:
    """The facts of the file, and then those of the files that it includes."""
    first = next((x for x in text[:10_000].splitlines() if not _SKIPPED_LINE.match(x)), "").strip()
    atom = _ATOM_LINE.fullmatch(first)
    if atom and file.ending not in PROLOG and (not atom[1] or first[0].isupper()):
        yield rows_from_tuples(str(file), list(_alchemy_rows(file, text)))
        return
    included = list[File]()
    yield rows_from_tuples(str(file), list(_prolog_rows(file, text + "\n", included)))
    for other in included:
        if other.path.resolve() not in seen:
            seen.add(other.path.resolve())
            yield from _read_with_includes(other, join_lines(read_lines(other, encoding)), encoding, seen)


def _alchemy_rows(file: File, text: str) -> Iterator[Row]:
    """One atom a line, in the notation of queries. `!` marks a false one."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if _SKIPPED_LINE.match(line):
            continue
        if not (atom := _ATOM_LINE.fullmatch(line)):
            raise InputError(
                f"{place(str(file), number)}: this is not a fact of the form relation(name, ...)."
            )
        relation, names = parse_query(line[: atom.end(1)].lstrip("-!"))
        yield number, relation, [x or "?" for x in names], False if line[0] in "-!" else None


def _prolog_rows(file: File, text: str, included: list[File]) -> Iterator[Row]:
    at, line, counted, clingo = 0, 1, 0, file.ending in _CLINGO
    if clingo and "%*" in text:
        text = _CLINGO_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    branches = list[bool | None]()  # of each open `:- if`; None once one of them has been taken
    while True:
        simple = _SIMPLE_FACT.match(text, at)
        tokens = _TOKEN.finditer(text, at)
        if not simple and not (first := next(tokens)).lastgroup:
            return
        start = simple.start(1) if simple else first.start(first.lastgroup or 0)
        line, counted = line + text.count("\n", counted, start), start
        if simple:
            if all(branches):
                yield line, simple[1], simple[2].replace(" ", "").split(","), None
            at = simple.end()
            continue
        try:
            clause, at = _next_clause(first, tokens)
            if clause == [("word", "end_of_file")]:
                return
            if clause and clause[0][1] in (":-", "?-", "#"):
                if not _follow_conditional(clause[1:], branches) and all(branches):
                    included += _included_files(clause[1:], file, line)
            elif clause and all(branches):
                yield line, *_fact(clause, clingo)
        except _ClauseError as error:
            raise InputError(f"{place(str(file), line)}: {error}") from None


def _next_clause(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> tuple[list[Token], int]:
    """The tokens before the next full stop, and the place after it."""
    clause = []
    while (kind := token.lastgroup) != "end":
        if kind is None:
            raise _ClauseError("the clause does not end with a full stop.")
        if token[kind] == "/*":
            raise _ClauseError("a comment is not closed.")
        clause.append((kind, token[kind]))
        token = next(tokens)
    return clause, token.end()


def _follow_conditional(goal: list[Token], branches: list[bool | None]) -> bool:
    """Follow `if`, `elif`, `else` and `endif`. Returns whether the goal is one of them."""
    word = goal[0][1] if goal else ""
    if word not in ("if", "elif", "else", "endif"):
        return False
    if word != "if" and not branches:
        raise _ClauseError(f"`{word}` has no `if` before it.")
    before = False if word == "if" else branches.pop()
    if word == "endif":
        return True
    condition = "".join(text for _, text in goal[2:-1]) or "true"
    if before is not False or not all(branches):
        branches.append(None)
    elif condition in _CONDITIONS:
        branches.append(_CONDITIONS[condition])
    else:
        raise _ClauseError("only Prolog can tell whether this holds. Write `true` or `fail` for it.")
    return True


def _included_files(goal: list[Token], file: File, line: int) -> list[File]:
    """The files that it loads. Other directives are not run."""
    if len(goal) == 2 and goal[0][1] == "include":  # clingo's has no brackets
        goal = [goal[0], ("mark", "("), goal[1], ("mark", ")")]
    if any(text in ("assert", "asserta", "assertz", "retract", "retractall") for _, text in goal):
        raise _ClauseError("this directive changes the facts. List them as they are after it.")
    if not (loads := _LOADS.fullmatch("".join(text for _, text in goal))):
        return []
    files = []
    for argument in _arguments(goal[2 if loads[1] else 1 : -1]):
        path = file.path.parent / _name(argument)
        if not (found := [x for x in (Path(f"{path}.pl"), path) if x.is_file()]):
            raise _ClauseError(f"there is no file {path} to include.")
        log.info(f"{place(str(file), line)}: included {found[0]}.")
        files.append(File(found[0]))
    return files


def _fact(clause: list[Token], clingo: bool, label: bool | None = None) -> Atom:
    if any(kind == "mark" and text in _RULE_OPERATORS for kind, text in clause):
        raise _ClauseError("this is a rule. Only facts can be read; list the facts that it derives.")
    if clause[0][1] in ("-", "\\+") and label is None and len(clause) > 1:
        return _fact(clause[1:], clingo, False)
    if clause[0][0] == "mark" or clause[1:2] != [("mark", "(")] or clause[-1] != ("mark", ")"):
        raise _ClauseError("this is not a fact of the form relation(name, ...).")
    if clingo and any(text == ";" or text.startswith("..") for _, text in clause):
        raise _ClauseError("this stands for several facts. `clingo --text` lists them one by one.")
    relation, arguments = _name(clause[:1]), _arguments(clause[2:-1])
    if label is None and relation in _LABELS and len(arguments) == 1 and len(arguments[0]) > 1:
        return _fact(arguments[0], clingo, _LABELS[relation])
    names = list(map(_name, arguments))
    if clingo and relation == "fact" and len(names) > 1 and arguments[0][0][0] == "quoted":
        return names[0], names[1:], label  # how `rules` writes a relation that is no identifier
    return relation, names, label


def _arguments(tokens: list[Token]) -> list[list[Token]]:
    arguments, expected = [list[Token]()], list[str]()
    for kind, text in tokens:
        if kind == "mark" and text == "," and not expected:
            arguments.append([])
            continue
        if kind == "mark" and text in _CLOSERS:
            expected.append(_CLOSERS[text])
        elif kind == "mark" and text in ")]}" and (not expected or expected.pop() != text):
            raise _ClauseError("the brackets do not match. Is a full stop missing?")
        elif kind == "mark" and text in "'\"`":
            raise _ClauseError("a quote is not closed.")
        elif kind != "mark" and arguments[-1] and arguments[-1][-1][0] != "mark":
            raise _ClauseError("a name with a space needs quotes around it, or a comma is missing.")
        arguments[-1].append((kind, text))
    if expected:
        raise _ClauseError("the brackets do not match.")
    return arguments


def _name(tokens: list[Token]) -> str:
    """A list or another term is the name that it spells, without needless quotes and spaces."""
    for kind, text in tokens:
        if kind == "word" and (text[0] == "_" or text[0].isupper()):
            raise _ClauseError(
                f"{text:.50} is a variable in Prolog. If it is a name, put it in quotes."
            )
    if len(tokens) == 1 and tokens[0][0] == "quoted":
        mark, inside = tokens[0][1][0], tokens[0][1][1:-1]
        name = re.sub(f"{_ESCAPE}|{mark}({mark})", _unescape, inside, flags=re.DOTALL)
    else:
        name = "".join(text[1:-1] if _PLAIN_ATOM.fullmatch(text) else text for _, text in tokens)
    if not name:
        raise _ClauseError("a name is empty.")
    return name


def _unescape(found: re.Match[str]) -> str:
    escape, doubled = found.groups()
    if doubled or escape in _ESCAPED:
        return doubled or _ESCAPED[escape]
    if escape[0] in "c\r\n":  # the name goes on after the white space
        return ""
    digits = escape.rstrip("\\")
    if digits[0] in "01234567" or len(digits) > 1:
        code = int(digits, 8) if digits[0].isdigit() else int(digits[1:], 16)
        if code <= 0x10FFFF and not 0xD800 <= code < 0xE000:
            return chr(code)
    raise _ClauseError(f"{found[0]:.20} is not a character. A backslash is written as two.")
