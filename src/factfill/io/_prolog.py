"""Ground atoms and Datalog rules, as Prolog, clingo, Aleph, Popper and Alchemy write them."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import filterfalse
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..progress import log
from ._files import File, read_text
from ._prolog_rules import parse_rule
from ._prolog_terms import BadClause, Token, split_at_commas, term_name
from ._query_syntax import parse_query
from ._rows import ReadOptions, Row, place, rows_from_tuples

_CLINGO = ".lp", ".asp"
PROLOG = [".pl", ".pro", ".prolog", *_CLINGO]

_QUOTED = "|".join(
    rf"{mark}(?:[^{mark}\\\n]|\\x[0-9a-fA-F]+\\|\\[0-7]+\\|\\\r\n|\\.|{mark}{mark})*+{mark}"
    for mark in "'\"`"
)
_GAP = r"(?:\s+|%[^\n]*|/\*.*?\*/)*+"
# These two are slow to compile, so that waits until a Prolog file is read.
_SIMPLE_FACT = _GAP + r"([a-z]\w*)\(([a-z0-9]\w*+(?:, ?[a-z0-9]\w*+)*+)\)\.(?=\s)"
_TOKEN = (
    rf"{_GAP}(?:(?P<quoted>{_QUOTED})"
    r"|(?P<word>0'(?:\\.|''|.)|-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\d\w*|\w+)"
    r"|(?P<end>\.(?=[\s%])|(?<=\))\.(?=-?[a-z]))"
    r"|(?P<mark>/\*|!=|(?:(?!/\*)[-+*/\\^<>=~:.?@#&$])+|.))?"
)
_RULE_OPERATORS = {":-", "?-", "-->", "=>", ":~"}
_LABELS = {"pos": True, "neg": False, "not": False}
_CONDITIONS = {"true": True, "fail": False, "false": False}
_LOADS = re.compile(r"(?:include|consult|ensure_loaded)\((?!library\()(.+)\)|\[(?!library\()(.+)\]")
# One atom that fills a line, so not `Paris(France),in,Europe(EU)`.
_ATOM_LINE = re.compile(r"[-!]?[^\W\d]\w*\((?:[^()\t]|\([^()]*\))*\)\s*(\.?)\s*(?:%.*|//.*)?")
_CLAUSE_LINE = re.compile(r"(?:[\d.]+ ?:: ?)?[a-z]\w*\([^()\t]*\)(?:\..*|\s*:-.*)")
_CLINGO_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*"|%(?!\*)[^\n]*)|%\*.*?\*%', re.DOTALL)
_SKIPPED_LINE = re.compile(r"\s*(?:$|%|//|/\*|#|:-)")
_NOT_A_FACT = "this is not a fact of the form relation(name, ...)."

Atom = tuple[str, list[str], bool | None]


def are_atoms(lines: list[str]) -> bool:
    """Whether these first lines of a file are atoms, whatever its ending says."""
    lines = [line.strip() for line in lines if not _SKIPPED_LINE.match(line)]
    atoms = [line for line in lines if _ATOM_LINE.fullmatch(line) or _CLAUSE_LINE.fullmatch(line)]
    return 2 * len(atoms) > len(lines) and any("(" in line for line in atoms)


def read_atoms(file: File, text: str, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The rows, with a further column `atom` that marks them for `name_by_arity`.

    A rule is a row with the column `rule`, for `with_derived_rows`.
    """
    for rows in _read_with_includes(file, text, options.encoding, {file.path.resolve()}):
        label = False if file.ending == ".n" else "label"  # Aleph's negative examples
        yield rows.with_columns(atom=True, label=label)


def name_by_arity(rows: pl.DataFrame, expected: Collection[str]) -> pl.DataFrame:
    """Atoms of one name and two arities are two relations: `colour/1` and `colour/2`."""
    arity, relation = pl.col("arguments").list.len(), pl.col("relation")
    full = pl.format("{}/{}", relation, arity)
    several = arity.n_unique().over(relation, "atom") > 1
    clash = pl.col("atom") & (several | full.is_in(list(expected)))
    renamed = rows.filter(clash).select(full.unique().sort()).to_series()
    if len(renamed):
        log.info(f"Predicates that share a name are told apart: {', '.join(renamed[:10])}.")
    return rows.with_columns(relation=pl.when(clash).then(full).otherwise(relation)).drop("atom")


def _read_with_includes(
    file: File, text: str, encoding: str | None, seen: set[Path]
) -> Iterator[pl.DataFrame]:
    if "\n" not in text:  # its lines, and so its comments, may end in carriage returns alone
        text = text.replace("\r", "\n")
    top = text[:10_000].splitlines()  # enough to get past a licence in comments
    first = next(filterfalse(_SKIPPED_LINE.match, top), "").strip()
    atom, included = _ATOM_LINE.fullmatch(first), list[File]()
    alchemy = atom and file.ending not in PROLOG and (not atom[1] or first[0].isupper())
    rules = list[tuple[int, str]]()
    rows = (
        _alchemy_rows(file, text) if alchemy else _prolog_rows(file, text + "\n", included, rules)
    )
    yield rows_from_tuples(str(file), list(rows))
    if rules:
        stand_ins = rows_from_tuples(str(file), [(line, "", [""], None) for line, _ in rules])
        yield stand_ins.with_columns(rule=pl.Series([text for _, text in rules]))
    for other in included:
        if other.path.resolve() not in seen:
            seen.add(other.path.resolve())
            yield from _read_with_includes(other, read_text(other, encoding), encoding, seen)


def _alchemy_rows(file: File, text: str) -> Iterator[Row]:
    """One atom a line, in the notation of queries. `!` marks a false one."""
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if _SKIPPED_LINE.match(line):
            continue
        if not (atom := _ATOM_LINE.fullmatch(line)):
            raise InputError(f"{place(str(file), number)}: {_NOT_A_FACT}")
        relation, names = parse_query(line[: atom.end(1)].lstrip("-!"))
        yield number, relation, [name or "?" for name in names], False if line[0] in "-!" else None


def _prolog_rows(
    file: File, text: str, included: list[File], rules: list[tuple[int, str]]
) -> Iterator[Row]:
    """The facts in the text. It adds the files that it includes, and its rules' lines and JSON."""
    simple_fact, token = re.compile(_SIMPLE_FACT, re.DOTALL), re.compile(_TOKEN, re.DOTALL)
    at, line, counted, clingo = 0, 1, 0, file.ending in _CLINGO
    if clingo and "%*" in text:
        text = _CLINGO_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    branches = list[bool | None]()  # whether each open `:- if` holds; None skips to its `endif`
    while True:
        simple = simple_fact.match(text, at)  # the usual case, which needs no tokens
        tokens = token.finditer(text, at)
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
            elif ("mark", ":-") in clause and all(branches):
                rules.append((line, json.dumps(parse_rule(clause))))
            elif clause and all(branches):
                yield line, *_fact(clause, clingo)
        except BadClause as error:
            raise InputError(f"{place(str(file), line)}: {error}") from None


def _next_clause(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> tuple[list[Token], int]:
    """The tokens before the next full stop, and the place after it."""
    clause = []
    while (kind := token.lastgroup) != "end":
        if kind is None:
            raise BadClause("the clause does not end with a full stop.")
        if token[kind] == "/*":
            raise BadClause("a comment is not closed.")
        clause.append((kind, token[kind]))
        token = next(tokens)
    return clause, token.end()


def _follow_conditional(goal: list[Token], branches: list[bool | None]) -> bool:
    """Follow `if`, `elif`, `else` and `endif`. Returns whether the goal is one of them."""
    word = goal[0][1] if goal else ""
    if word not in ("if", "elif", "else", "endif"):
        return False
    if word != "if" and not branches:
        raise BadClause(f"`{word}` has no `if` before it.")
    before = False if word == "if" else branches.pop()
    if word == "endif":
        return True
    condition = "".join(text for _, text in goal[2:-1]) or "true"
    skipped = before is not False or not all(branches)
    if not skipped and condition not in _CONDITIONS:
        raise BadClause("only Prolog can tell whether this holds. Write `true` or `fail` for it.")
    branches.append(None if skipped else _CONDITIONS[condition])
    return True


def _included_files(goal: list[Token], file: File, line: int) -> list[File]:
    """The files that a directive loads. Other directives are not run."""
    if len(goal) == 2 and goal[0][1] == "include":  # clingo's has no brackets
        goal = [goal[0], ("mark", "("), goal[1], ("mark", ")")]
    if any(text in ("assert", "asserta", "assertz", "retract", "retractall") for _, text in goal):
        raise BadClause("this directive changes the facts. List them as they are after it.")
    if not (loads := _LOADS.fullmatch("".join(text for _, text in goal))):
        return []
    files = []
    for argument in split_at_commas(goal[2 if loads[1] else 1 : -1]):
        path = file.path.parent / term_name(argument)
        if not (found := list(filter(Path.is_file, [Path(f"{path}.pl"), path]))):
            raise BadClause(f"there is no file {path} to include.")
        log.info(f"{place(str(file), line)}: included {found[0]}.")
        files.append(File(found[0]))
    return files


def _fact(clause: list[Token], clingo: bool, label: bool | None = None) -> Atom:
    if any(kind == "mark" and text in _RULE_OPERATORS for kind, text in clause):
        raise BadClause("this is not a Datalog rule. List the facts that it derives.")
    if clause[0][1] in ("-", "\\+") and label is None and len(clause) > 1:
        return _fact(clause[1:], clingo, False)
    if clause[0][0] == "mark" or clause[1:2] != [("mark", "(")] or clause[-1] != ("mark", ")"):
        raise BadClause(_NOT_A_FACT)
    if clingo and any(text == ";" or text.startswith("..") for _, text in clause):
        raise BadClause("this stands for several facts. `clingo --text` lists them one by one.")
    relation, arguments = term_name(clause[:1]), split_at_commas(clause[2:-1])
    if label is None and relation in _LABELS and len(arguments) == 1 and len(arguments[0]) > 1:
        return _fact(arguments[0], clingo, _LABELS[relation])
    names = list(map(term_name, arguments))
    if clingo and relation == "fact" and len(names) > 1 and arguments[0][0][0] == "quoted":
        return names[0], names[1:], label  # how `rules` writes a relation that is no identifier
    return relation, names, label
