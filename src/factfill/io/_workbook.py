"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from ..errors import InputError, suggest
from ..options import option
from ..progress import log
from ._files import SPACES, File
from ._rows import ReadOptions
from ._tables import DEFAULT_RELATION, NO_NAME, Table, as_text, chunk_from_cells, rstrip_cells
from ._write import WRITER

_BLANK_TEXT = rb"<t(?: [^>]*)?>(?:\s|\xc2\xa0)*</t>"
_FORMULA = rb"<f\b[^>]*(?:/>|>[^<]*</f>)"
_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})(\d+)"[^>]*(?<!/)>(?!</c>)')
# Calamine takes 32 bytes for each cell of the rectangle around the values, filled or not. This
# many empty ones cost about a second.
_MAX_EMPTY_CELLS = 10_000_000


def read_workbook(file: File, content: bytes, options: ReadOptions) -> Iterator[Table]:
    """A table for each visible sheet that is not empty, or for the one that is named."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

    data = io.BytesIO(content)
    try:
        if file.ending in (".xlsx", ".xlsm") and zipfile.is_zipfile(data):
            data = _patch_xlsx(file, data)
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        sheet = _chosen_sheet(file, book.sheet_names, options)
        shown = SheetVisibleEnum.Visible
        visible = [about.name for about in book.sheets_metadata if about.visible == shown]
        padding = "" if book.workbook_properties.creator == WRITER else SPACES
        sheets = {
            name: list(_rows(book.get_sheet_by_name(name, load_merged_cells=False), padding))
            for name in (visible if sheet is None else [sheet])
        }
    except PasswordError as error:
        raise InputError(f"{file} has a password. Save it without one.") from error
    except (CalamineError, OverflowError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is not a workbook that can be read: {error!s:.200}.") from error
    sheets = {name: rows for name, rows in sheets.items() if rows}
    for name, rows in sheets.items():
        where = f", sheet {name!r} (see {option('sheet')})" if len(sheets) > 1 else ""
        chunk = chunk_from_cells(source := f"<{file}{where}>", rows)
        yield Table(source, [chunk], relation=name if len(sheets) > 1 else DEFAULT_RELATION)


def _chosen_sheet(file: File, names: list[str], options: ReadOptions) -> str | None:
    if options.sheet is None or options.sheet in names:
        return options.sheet
    problem = f"{option('sheet')}: {file} has no sheet {options.sheet!r}"
    if len(names) > 1 or not options.shared:
        raise InputError(f"{problem}.{suggest(options.sheet, names)}")
    log.warning(f"{problem}, so its only one is read.")
    return None


def _rows(sheet: Any, padding: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with its number."""
    from python_calamine import CellError

    margin = [""] * (sheet.start or (0, 0))[1]
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        if row.count("") == len(row):
            continue
        cells = (NO_NAME if type(cell) is CellError else as_text(cell) for cell in row)
        if names := rstrip_cells([cell.strip(padding) for cell in cells]):
            yield number, margin + names


def _patch_xlsx(file: File, data: io.BytesIO) -> io.BytesIO:
    """A copy of an .xlsx file with two changes that Calamine has no setting for.

    A formula that was never calculated, which it would read as blank, becomes an error. Cells of
    nothing but spaces are removed, since one in a far corner would make it fill gigabytes.
    """
    with zipfile.ZipFile(data) as old, zipfile.ZipFile(patched := io.BytesIO(), "w") as new:
        parts = {name: old.read(name) for name in old.namelist() if "/media/" not in name}
        shared = re.split(rb"<si\b", parts.get("xl/sharedStrings.xml", b""))[1:]
        spaces = re.compile(b">" + _BLANK_TEXT + b"</si>").match
        ids = b"|".join(b"%d" % i for i, text in enumerate(shared) if spaces(text))
        blank = rb'<c [^>]*(?:t="s"[^>]*><v>(?:%s)</v>|><is>%s</is>)</c>' % (ids, _BLANK_TEXT)
        # A library that cannot calculate asks Excel to do so on loading, and may store 0 till then.
        stand_in = b"0?" * (b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b""))
        no_value = rb"(?:<v ?/>|<v>%s</v>)?" % stand_in
        uncalculated = rb'<c (r="\w+")(?![^>]*t="str")[^>]*>%s%s</c>' % (_FORMULA, no_value)
        for name, xml in parts.items():
            if name.startswith("xl/worksheets/"):
                xml = re.sub(blank, b"", xml) if ids or b"<is>" in xml else xml
                if b"<f" in xml:
                    xml = re.sub(uncalculated, rb'<c \1 t="e"><v>#N/A</v></c>', xml)
                _check_extent(file, xml)
            new.writestr(name, xml)
    return patched


def _check_extent(file: File, xml: bytes) -> None:
    if not (cells := _FAR_CELL.findall(xml)):
        return
    letters, row = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    width = sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters)))
    if width * max(int(row) for _, row in cells) - xml.count(b"</c>") > _MAX_EMPTY_CELLS:
        cell = (letters + row).decode()
        raise InputError(f"{file}: cell {cell} lies far outside the table. Delete it.")
