"""Results as text for people: what the commands print in the format `table`."""

import shutil
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from ..printing import display_width, printable, wrap
from ..progress import counted

_WIDEST_PADDED = 60  # columns; one very long name should not push every row off the screen
_MOST_LISTED = 30  # relations in the table of `inspect`: about a screen
_MOST_NAMED = 10  # items in one sentence, beyond which it is hard to read
_EXPLAINED_FIELDS = "rank", "entity", "name", "value", "low", "high", "probability", "known"
_FURTHER_FIELDS = "score", "probability_if_missing", "basis"  # no room in an explained row


def table(frame: pl.DataFrame) -> str:
    rows = map("  ".join, zip(*map(_padded, frame), strict=True))
    return "\n".join(map(str.rstrip, rows)) + "\n"


def _padded(column: pl.Series) -> list[str]:
    """Its name and its cells. A long column repeats its values, so each is formatted only once."""
    values = column.to_list()
    distinct = list(set(values))
    cells = [column.name, *map(_cell, distinct)]
    widths = list(map(display_width, cells))
    widest, right = min(max(widths), _WIDEST_PADDED), column.dtype.is_numeric()
    pads = (" " * (widest - width) for width in widths)
    name, *texts = (p + c if right else c + p for c, p in zip(cells, pads, strict=True))
    return [name, *map(dict(zip(distinct, texts, strict=True)).__getitem__, values)]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):  # four decimals would leave a tiny value one digit or none
        return f"{value:.1e}" if 0 < value < 5e-4 else f"{value:.4f}"
    return "" if value is None else printable(str(value), one_line=True)


def explained_answers(answers: pl.DataFrame) -> Iterator[str]:
    """Each answer's row, and its reasons under it. Queries that do not fit become headings."""
    from ..explain import split_reasons  # loads Numba, which `inspect` and `split` do without

    width = shutil.get_terminal_size().columns
    shown = [x for x in _EXPLAINED_FIELDS if x in answers]
    headings = max(map(display_width, table(answers.select("query", *shown)).split("\n"))) > width
    header, *rows = table(answers.select(shown if headings else ["query", *shown])).split("\n")[:-1]
    if not headings:
        yield header + "\n"
    for i, (row, answer) in enumerate(zip(rows, answers.iter_rows(named=True), strict=True)):
        yield "\n" if i else ""
        if headings and (i == 0 or answer["index"] != answers["index"][i - 1]):
            yield wrap(answer["query"], width) + wrap(header, width)
        figures = ", ".join(
            f"{name} {_cell(answer[name])}"
            for name in _FURTHER_FIELDS
            if answer.get(name) is not None
        )
        yield wrap(row, width)
        yield from (
            wrap(line, width, 4)
            for line in [*split_reasons(answer["why"]), *[f"({figures})"] * bool(figures)]
        )


def explanations(found: Iterable[Any]) -> Iterator[str]:
    width = shutil.get_terminal_size().columns
    for i, explanation in enumerate(found):
        yield ("\n" if i else "") + wrap(explanation.title, width)
        yield from (wrap(line, width, 2) for line in explanation.lines())


def datalog(rules: pl.DataFrame) -> Iterator[str]:
    """Names never stand in a comment, since a line break in one would end the comment."""
    forms = {"support": "d", "confidence": ".3f", "agreement": ".3f", "probability": ".3f"}
    for clauses in rules.partition_by("relation", maintain_order=True):
        coverage = clauses["coverage"][-1]
        yield f"% These cover {coverage:.1%} of the model's output for their relation.\n"
        for row in clauses.iter_rows(named=True):
            figures = [
                f"{key} {row[key]:{forms[key]}}" for key in forms if row.get(key) is not None
            ]
            yield f"{row['rule']}  % {', '.join(figures)}\n"
        yield "\n"
    if rules.is_empty():
        yield "% No rule was found.\n"


def evaluation(result: dict[str, Any]) -> Iterator[str]:
    """A row for each figure: of all queries, and then of each direction or labelled relation."""
    from ..evaluation import VERDICTS, Figure, unflatten  # loads Numba too

    relations, groups = result.get("relations", []), {"all": result}
    groups |= {f"{row['direction']} queries": row for row in result.get("directions", [])}
    if result["protocol"] == "labels" and len(relations) > 1:
        groups |= {f"{row['relation']} tuples": row for row in relations}
    rows = [
        (group, name, figure.value, f"{figure.low:.3f} to {figure.high:.3f}", figure.baseline)
        for group, fields in groups.items()
        for name, figure in unflatten(fields).items()
        if isinstance(figure, Figure)
    ]
    columns = ["of", "figure", "value", "95% interval", "baseline"]
    yield table(pl.DataFrame(rows, columns, orient="row"))
    numbers = (
        f"{name.replace('_', ' ')} {value:{'.4f' if isinstance(value, float) else ','}}"
        for name, value in unflatten(result).items()
        if isinstance(value, int | float)
    )
    yield f"\nProtocol {result['protocol']}: {', '.join(numbers)}.\n{VERDICTS[result['verdict']]}\n"
    weak = [repr(row["relation"]) for row in relations if row["verdict"] == "not learned"]
    if weak and result["verdict"] == "learned":
        named = ", ".join(weak[:_MOST_NAMED]) + ", ..." * (len(weak) > _MOST_NAMED)
        yield f"It is not clearly better on {printable(named)}.\n"
    yield f"\n{result['method']}\n"


def inspection(report: dict[str, Any], relations: pl.DataFrame) -> Iterator[str]:
    for about in report["tables"]:
        yield printable("".join(_table_description(about)))
    arities = ", ".join(f"{count:,} of arity {arity}" for arity, count in report["arities"].items())
    yield f"{counted(report['facts'], 'fact')} ({arities}), "
    yield f"{counted(report['entities'], 'entity')}, {counted(report['relations'], 'relation')}.\n"
    yield "\n" + table(relations.head(_MOST_LISTED))
    if len(relations) > _MOST_LISTED:
        yield f"... and {len(relations) - _MOST_LISTED:,} more; --format tsv lists them all.\n"
    yield "\n" + printable("\n".join(_findings(report))) + "\n"


def _table_description(about: dict[str, Any]) -> Iterator[str]:
    key = f"key {', '.join(about['key'])} ({about['key_origin']})" if about["key"] else "no key"
    yield f"Table {about['table']}: {counted(about['rows'], 'row')}, {key}.\n"
    refers = {
        name: f"refers to {key['parent']}.{theirs} ({key['origin']})"
        for key in about["foreign_keys"]
        for name, theirs in zip(key["columns"], key["parent_columns"], strict=True)
    }
    for column in about["columns"]:
        blanks = f", {counted(column['blanks'], 'blank')}" * bool(column["blanks"])
        yield f"  {column['name']}: {refers.get(column['name'], column['type'])}{blanks}\n"
    yield "\n"


def _findings(report: dict[str, Any]) -> Iterator[str]:
    def listed(items: list[str]) -> str:
        more = len(items) - _MOST_NAMED
        return "; ".join(items[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")

    yield f"Duplicate rows, which count once: {report['duplicates']:,}."
    yield f"Self-loops, or facts that repeat an entity: {report['self_loops']:,}."
    if report["hubs"]:
        hubs = ["{entity!r}, in {facts:,} facts".format(**hub) for hub in report["hubs"]]
        yield f"Hubs: {listed(hubs)}."
    for key in ("entities", "relations"):
        if (found := report[f"similar_{key}"])["count"]:
            groups = listed([" and ".join(map(repr, names)) for names in found["examples"]])
            yield f"Near-identical names of different {key}: {found['count']:,}, such as {groups}."
    for key in ("numbers", "dates"):
        if count := report[key]["count"]:
            examples = ", ".join(map(repr, report[key]["examples"]))
            yield f"{key.title()}, which are treated as names: {count:,}, such as {examples}."
    for key, form in (("symmetric", "{relation!r}"), ("inverse", "{relation!r} of {mirror!r}")):
        if report[key]:
            found = listed([(form + " ({share:.0%})").format(**row) for row in report[key]])
            yield f"{key.title()} relations, whose held-out facts are easy to find: {found}."
    for about in report.get("attributes", ()):
        yield "Attribute {name!r}: {type}, for {entities:,} entities.".format(**about)
    for overlap in report["overlap"]:
        yield (
            "Overlap of {file} with {other}: of its {facts:,} facts, {shared:,} are in both, and "
            "the other has {reversed:,} of its pairs in reverse. New entities: {new_entities:,}."
        ).format(**overlap) + " Shared facts inflate scores." * bool(overlap["shared"])
