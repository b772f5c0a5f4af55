"""Label lists in text files: telling the formats apart, and reading each."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crnn.data.skips import BAD_ROW, Skip
from crnn.data.sources.json_labels import json_source, looks_like_json
from crnn.data.sources.list_layout import SEPARATORS, Layout, find_layout, sample_of
from crnn.data.sources.list_rows import Rows, has_two_rows, obeys_csv, plain_rows, spreadsheet_rows, two_rows
from crnn.data.sources.listed import ListSource, Row
from crnn.data.sources.ppocrlabel import PagesSource, has_pages
from crnn.errors import CrnnError
from crnn.files.alphabets import load_label_table
from crnn.files.text import read_text

_SEPARATORS_OF = {
    "tsv": "\t",
    "csv": ",\t;|",
    "space": " ",
    "scored": " \t",
    "indexed": " \t",
    "cnocr": "\t ",
}
_USUAL_TABLE = "char_std_5990.txt"
_SPACE_TOKEN = "<space>"
_INTEGERS = re.compile(r"(?:0|[1-9]\d{0,5})(?: +(?:0|[1-9]\d{0,5}))*", re.ASCII)
_SCORE = re.compile(r"(?<=\S)\s+(?:0\.\d+|1\.0+|\d\.\d+e-\d+)\s*$")
_IMAGE_ARRAY = re.compile(r"""\s*\[\s*["'].*["']\s*\]\s*\t""")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_CELL_WITH_LINE_BREAK = re.compile(r'\t"(?:[^"\t\n]|"")*\n(?:[^"\t]|"")*"(?=[\t\n]|$)')
# A few damaged rows should not change what a file is taken for.
_NEARLY_ALL = 0.8


def labelling_state_file(labels: Path) -> Path:
    """What `crnn label` keeps beside the list that it writes."""
    return labels.with_name(f".{labels.name}.state")


def list_source(path: Path, format: str | None, label_table: Path | None) -> ListSource:
    text = read_text(path)
    if format is None and labelling_state_file(path).exists():  # So there is nothing to guess.
        format = "tsv"
    if not text or text.isspace():
        raise CrnnError(f"{path} is empty. Write a row for each image: its path, a tab and its text.")
    if format == "json" or (format is None and looks_like_json(path, text)):
        return json_source(path, text)
    lines = text.split("\n")
    del text
    if format == "ppocrlabel" or (format is None and has_pages(sample_of(lines))):
        return PagesSource(path, lines)
    if format == "two-row" or (format is None and has_two_rows(lines)):
        return ListSource(path, "two-row", two_rows(path, lines))
    if format in (None, "tsv") and any(_IMAGE_ARRAY.match(line) for line in sample_of(lines)):
        return ListSource(path, "tsv", _each_of_arrays(plain_rows(path, lines, Layout("\t"))))
    layout = find_layout(path, lines, _SEPARATORS_OF[format] if format else SEPARATORS)
    sample = sample_of(lines[layout.first_line :])
    rows = [row for row in plain_rows(path, sample, replace(layout, first_line=0)) if isinstance(row, Row)]
    layout = _allow_for_padding(layout, sample)
    format = format or _detect(path, lines, layout, rows)

    read = spreadsheet_rows(path, lines, layout) if format == "csv" else plain_rows(path, lines, layout)
    if format == "cnocr":
        read = _join_tokens(read)
    elif format == "scored":
        read = (
            row._replace(label=_SCORE.sub("", row.label)) if isinstance(row, Row) else row for row in read
        )
    elif format == "indexed":
        read = _look_up(path, read, label_table or _table_beside(path))
    return ListSource(path, format, read)


def _allow_for_padding(layout: Layout, sample: list[str]) -> Layout:
    """A spreadsheet with empty columns on the right ends every row with their separators."""
    if layout.header is not None or len(sample) < 2 or not all(s.endswith(layout.separator) for s in sample):
        return layout
    padding = min(len(line) - len(line.rstrip(layout.separator)) for line in sample)
    return replace(layout, columns=layout.columns + padding)


def _detect(path: Path, lines: list[str], layout: Layout, rows: list[Row]) -> str:
    labels = [label for row in rows if (label := row.label.strip())]
    if layout.separator != " ":
        _refuse_unnamed_columns(path, lines, layout)
    if layout.separator not in "\t ":
        return "csv"
    plain = "tsv" if layout.separator == "\t" else "space"

    numeric = [label for label in labels if _INTEGERS.fullmatch(label)]
    has_table = (path.parent / _USUAL_TABLE).exists()
    if _nearly_all(numeric, labels) and (has_table or any(" " in label for label in numeric)):
        table = path.parent / _USUAL_TABLE if has_table else "FILE"
        raise CrnnError(
            f"{path}: labels like {numeric[0][:40]!r} could be digits, or line numbers in a character "
            f"table, as in the 360CC set. Pass `format={plain}` for digits, "
            f"or `format=indexed` `label_table={table}` to look them up."
        )

    scored = [label for label in labels if _SCORE.search(label)]
    if _nearly_all(scored, labels):
        raise CrnnError(
            f"{path}: labels like {scored[0][:40]!r} could end in a recogniser's score. "
            f"Pass `format=scored` to remove it, or `format={plain}` to keep it."
        )

    longer = [label for label in labels if len(label) > 1]
    spelt = [label for label in longer if all(len(t) == 1 or t == _SPACE_TOKEN for t in label.split(" "))]
    if _nearly_all(spelt, longer):
        if any(_SPACE_TOKEN in line for line in lines):
            return "cnocr"
        raise CrnnError(
            f"{path}: labels like {spelt[0][:40]!r} could hold real spaces, or be CnOCR's tokens. "
            f"Pass `format={plain}` to keep the spaces, or `format=cnocr` to remove them."
        )
    return "csv" if plain == "tsv" and _has_spreadsheet_quotes(path, lines, layout) else plain


def _nearly_all(some: list[str], every: list[str]) -> bool:
    return bool(some) and len(some) >= _NEARLY_ALL * len(every)


def _refuse_unnamed_columns(path: Path, lines: list[str], layout: Layout) -> None:
    sample = sample_of(lines)
    counts = {_QUOTED.sub("", line).count(layout.separator) + 1 for line in sample}
    if layout.header is None and len(sample) > 1 and len(counts) == 1 and min(counts) > layout.columns:
        whole = "" if layout.separator == "\t" else ", or pass `format=csv` if the label is all but the first"
        raise CrnnError(
            f"{path}: every row has {min(counts)} columns, and no header says which is the label. "
            f"Add one that names two of them filename and words{whole}."
        )


def _has_spreadsheet_quotes(path: Path, lines: list[str], layout: Layout) -> bool:
    """Excel's TSV quotes a cell that holds a quote, comma or line break; PaddleOCR's never does."""
    body = lines[layout.first_line :]
    cells = [cell.strip(" ") for line in body if '"' in line for cell in line.split("\t") if '"' in cell]
    if cells and _CELL_WITH_LINE_BREAK.search("\n".join(body)):
        return obeys_csv(lines, layout)
    if not cells or not all(_QUOTED.fullmatch(cell) for cell in cells) or not obeys_csv(lines, layout):
        return False
    if any('""' in cell[1:-1] for cell in cells) or any(line.startswith('"') for line in body):
        return True
    if all("," in cell for cell in cells) and not any("," in _QUOTED.sub("", line) for line in body):
        raise CrnnError(
            f"{path}: the quotes of {cells[0][:40]} could be text, or a spreadsheet's. "
            "Pass `format=tsv` to keep them, or `format=csv` to remove them."
        )
    return False


def _each_of_arrays(rows: Rows) -> Rows:
    """PaddleOCR lists several images under one label as ["a.jpg", "b.jpg"]."""
    for row in rows:
        if isinstance(row, Row) and _IMAGE_ARRAY.match(row.image + "\t"):
            with suppress(ValueError, SyntaxError):  # It is then reported as a missing image.
                names = json.loads(row.image) if '"' in row.image else ast.literal_eval(row.image)
                yield from (row._replace(image=name) for name in dict.fromkeys(map(str, names)))
                continue
        yield row


def _join_tokens(rows: Rows) -> Rows:
    for row in rows:
        if isinstance(row, Row):
            tokens = row.label.split(" ")
            row = row._replace(label="".join(" " if token == _SPACE_TOKEN else token for token in tokens))
        yield row


def _table_beside(path: Path) -> Path:
    if not (table := path.parent / _USUAL_TABLE).exists():
        raise CrnnError(f"{path}: an indexed list needs its character table. Pass `label_table=FILE`.")
    return table


def _look_up(path: Path, rows: Rows, table_path: Path) -> Rows:
    table = {str(number): char for number, char in enumerate(load_label_table(table_path)) if char}
    for row in rows:
        if isinstance(row, Row):
            try:
                row = row._replace(label="".join([table[token] for token in row.label.split()]))
            except KeyError as error:
                detail = f"{error.args[0][:20]!r} is not the number of a character in {table_path}"
                row = Skip(f"{path}, line {row.position}", BAD_ROW, detail)
        yield row
