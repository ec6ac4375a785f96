"""A table as CSV, Markdown and LaTeX. Whatever a label holds, it stays text."""

import re
import unicodedata

import pandas as pd

from mappearance.report.tables import LIMITED, Cell, Table
from mappearance.report.wording import printable, query_fields

ROWS_PER_FLOAT = 40

_LATEX = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*`!?"},  # after \\, or as ligatures, they act
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
    "×": r"$\times$",
    "°": r"$^\circ$",
    LIMITED: r"$^\dagger$",
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ø": r"\o{}", "Ø": r"\O{}"},
    **{"ł": r"\l{}", "Ł": r"\L{}", "–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''"},
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))


def as_frame(table: Table) -> pd.DataFrame:
    """Full precision, with each margin and what it covers in columns of their own."""
    columns: list[tuple[str, list[object]]] = []
    for name, cells in zip(table.header, zip(*table.rows, strict=True), strict=True):
        columns.append((name, [c.text if c.value is None else c.value for c in cells]))
        if any(cell.covers for cell in cells):
            columns.append((f"{name} 95% margin", [cell.margin for cell in cells]))
            columns.append((f"{name} covers", [cell.covers for cell in cells]))
    frame = pd.DataFrame(dict(enumerate(cells for _, cells in columns)))
    frame.columns = pd.Index([name for name, _ in columns])
    if not table.board:
        return frame
    return frame.assign(**{"Result": table.board.title, "Query fields": query_fields(table.board)})


def as_markdown(table: Table) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(words))

    def cell(cell: Cell) -> str:
        return f"{f'**{cell.text}**' if cell.strong else text(cell.text)} {cell.detail}".strip()

    sides = [":--" if i < table.labels else "--:" for i in range(len(table.header))]
    rows = [map(text, table.header), sides, *(map(cell, row) for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{text(table.caption)}**\n\n{grid}\n\n{text(' '.join(table.notes))}\n"


def as_latex(table: Table) -> str:
    """Floats that need only booktabs. A long table continues in further floats."""
    sides = "l" * table.labels + "r" * (len(table.header) - table.labels)
    caption = latex_text(" ".join([f"{table.caption}.", *table.notes]))
    lines = [r"% Needs \usepackage{booktabs}."]
    for start in range(0, len(table.rows), ROWS_PER_FLOAT):
        rows = table.rows[start : start + ROWS_PER_FLOAT]
        lines += [
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            rf"\caption{{{'(Continued.) ' if start else ''}{caption}}}",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            " & ".join(map(latex_text, table.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_latex_cell, row)) + r" \\" for row in rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def latex_text(text: str) -> str:
    """Plain ASCII that pdfLaTeX's default fonts can set; any other letter becomes its code."""

    def letter(character: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", character))
        if character in _LATEX or character.isascii():
            return _LATEX.get(character, character)
        if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
            return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
        return f"{{[}}U+{ord(character):04X}{{]}}"

    apart = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", printable(text)))
    return "{}".join("".join(map(letter, part)) for part in apart)


def _latex_cell(cell: Cell) -> str:
    if cell.value is None:
        return latex_text(cell.text)
    mean = rf"$\mathbf{{{cell.text}}}$" if cell.strong else f"${cell.text}$"
    return rf"{mean}\,{{\scriptsize {latex_text(cell.detail)}}}" if cell.detail else mean
