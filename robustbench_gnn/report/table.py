"""A table, and its forms as terminal text, Markdown, CSV and LaTeX."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import PurePath

import pandas as pd
from tabulate import tabulate

from robustbench_gnn.core.errors import counted
from robustbench_gnn.records.run.files import as_text
from robustbench_gnn.report.style import Style

MISSING, TIED = "–", "†"

_Escape = Callable[[str], str]

_WIDTH = 88
_MOST_BENEATH = 900  # characters of warnings in a typeset table
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma"
)
_GREEK += " sigma tau upsilon phi chi psi omega"
_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # which \\ would take as its own at a row's start
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    **{chr(ord("α") + n): rf"$\{name}$" for n, name in enumerate(_GREEK.split()) if name != "o"},
    "–": "--",
    TIED: r"$^\dagger$",
}


class Number(str):
    """A figure as it is shown, with the values that sorting and spreadsheets need."""

    value: float | None
    spread: float | None
    is_best = False  # then it is bold

    def __new__(
        cls, value: float | None = None, spread: float | None = None, form: str = ".1f"
    ) -> "Number":
        value, spread = (None if x is None or pd.isna(x) else float(x) for x in (value, spread))
        without_minus_zero = re.sub(r"^\+?", r"\g<0>z", form)
        text = MISSING if value is None else format(value, without_minus_zero)
        number = super().__new__(cls, text if spread is None else f"{text} ± {spread:{form[-3:]}}")
        number.value, number.spread = value, spread
        return number

    def shown_as(self, text: str, is_best: bool = False) -> "Number":
        number = str.__new__(Number, text)
        number.value, number.spread, number.is_best = self.value, self.spread, is_best
        return number


def mean_of(values: pd.Series, scale: int = 100, form: str = ".1f") -> Number:
    """Show the mean, with the standard deviation if there are several values."""
    return Number(scale * values.mean(), scale * values.std(), form)


def means_of(runs: pd.DataFrame) -> list[Number]:
    """Show each row as `mean_of` does."""
    return [*map(Number, 100 * runs.mean(axis=1), 100 * runs.std(axis=1))]


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    warnings: Sequence[str] = ()
    sizes: dict[str, int] = field(default_factory=dict)  # of the data, by what they count
    sizes_as_rows: bool = False  # in the CSV, for a table whose columns are read as one curve
    groups: list[str] = field(default_factory=list)  # a heading above each of `header`, or ""
    is_wide: bool = False  # whether it spans both columns of a page
    has_blocks: bool = False  # Then a terminal and LaTeX show the first column as headings of rows.
    links: Sequence[dict[str, str]] = ()  # for each row, addresses by their names. "" is none.
    floor_row: int | None = None  # which a page marks
    style: Style = Style()

    @property
    def headings(self) -> list[str]:
        """The headings with their groups, for the forms that have only one row of them."""
        groups = self.groups or [""] * len(self.header)
        pairs = zip(groups, self.header, strict=True)
        return [f"{group}: {name}" if group else name for group, name in pairs]

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group's heading, and the number of its columns."""
        return [(name, len(list(columns))) for name, columns in groupby(self.groups)]

    @property
    def footnotes(self) -> list[str]:
        """The notes, and then the sizes."""
        counts = in_words(self.sizes)
        return [*self.notes, f"The data has {counts}."] if counts else self.notes

    @property
    def numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [all(isinstance(row[column], Number) for row in self.rows) for column in columns]

    def text(self, title: str = "") -> str:
        lines = map(self.style.spelt, [title or self.title, *self.warnings, *self.footnotes])
        title, *notes = (textwrap.fill(line, _WIDTH) for line in lines)
        cells = self._cells(self.headings, self.style.spelt)
        header, rule, *rows = self._grid(cells, "simple", self.has_blocks).split("\n")
        body = self._in_blocks(rows, lambda name: f"{self.style.spelt(name)}:", "")
        return "\n".join([title, "", header, rule, *body, "", *notes, ""])

    def markdown(self, title: str = "", verdict: str = "") -> str:
        cells = self._cells(self.headings, as_markdown, "**{}**")
        links = (" ".join(f"[{n}]({to})" for n, to in own.items() if to) for own in self.links)
        for row, last in zip(cells, ["Links", *links] if self.links else [], strict=False):
            row.append(last)
        grid = self._grid(cells, "pipe")
        notes = "\n".join(f"- {as_markdown(line)}" for line in [*self.warnings, *self.footnotes])
        parts = f"## {as_markdown(title or self.title)}", as_markdown(verdict), grid, notes
        text = "\n\n".join(filter(None, parts)) + "\n"
        return self.style.spelt(text, lambda tex: tex.replace("|", r"\vert "))

    def csv(self) -> str:
        """A spread and a size get columns of their own, so that every figure is a number."""
        header, *texts = self._cells(self.headings, lambda cell: as_text(self.style.spelt(cell)))
        columns = []
        for place, (name, is_numeric) in enumerate(zip(header, self.numeric, strict=True)):
            numbers = [cell for row in self.rows if isinstance(cell := row[place], Number)]
            values = (
                [each.value for each in numbers] if is_numeric else [row[place] for row in texts]
            )
            columns.append(pd.Series(values, name=name))
            if is_numeric and any(each.spread is not None for each in numbers):
                columns.append(pd.Series([each.spread for each in numbers], name=f"{name} ±"))
        sizes = {name.capitalize(): count for name, count in self.sizes.items()}
        if self.sizes_as_rows:
            padding = "," * (len(columns) - 3)
            footer = "".join(f"(data),{name},{count}{padding}\n" for name, count in sizes.items())
        else:
            columns += [pd.Series([sizes[name]] * len(self.rows), name=name) for name in sizes]
            footer = ""
        sheet = pd.concat(columns, axis=1)
        return sheet.to_csv(index=False, float_format="%.6g", lineterminator="\n") + footer

    def latex(self, label: str = "") -> str:
        cells = self._cells(self.header, as_latex, r"\textbf{{\boldmath {}}}")
        header, *rows = (" & ".join(row[self.has_blocks :]) + r" \\" for row in cells)
        caption = as_latex(" ".join([f"{self.title}.", *self.footnotes]))
        beneath, after = self._latex_warnings(label)
        sides = "".join("r" if each else "l" for each in self.numeric[self.has_blocks :])

        def heading(name: str) -> str:
            return rf"\multicolumn{{{len(sides)}}}{{l}}{{\textit{{{as_latex(name)}}}}} \\"

        kind = "table*" if self.is_wide else "table"
        packages = "booktabs,graphicx" + (",amssymb,amsmath" if self.style.formulas else "")
        lines = [
            rf"% Needs \usepackage{{{packages}}}.",
            *(rf"\begin{{{kind}}}", r"\centering\small", rf"\caption{{{caption}}}"),
            *([rf"\label{{tab:{label}}}\smallskip"] if label else []),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{sides}}}", r"\toprule", *self._latex_groups()),
            *(header, r"\midrule", *self._in_blocks(rows, heading, r"\midrule"), r"\bottomrule"),
            *(r"\end{tabular}}", *beneath, rf"\end{{{kind}}}", *after),
        ]
        return self.style.spelt("\n".join(lines) + "\n")

    def files(self, stem: str) -> dict[str, bytes]:
        """`stem` is a path without its suffix. Its name is the LaTeX label too."""
        forms = {"md": self.markdown(), "csv": self.csv(), "tex": self.latex(PurePath(stem).name)}
        return {f"{stem}.{suffix}": text.encode() for suffix, text in forms.items()}

    def _cells(self, header: list[str], escape: _Escape, bold: str = "{}") -> list[list[str]]:
        def shown(cell: str) -> str:
            is_best = isinstance(cell, Number) and cell.is_best
            return bold.format(escape(cell)) if is_best else escape(cell)

        return [[*map(shown, row)] for row in (header, *self.rows)]

    def _in_blocks(self, lines: list[str], heading: Callable[[str], str], rule: str) -> list[str]:
        """Put a heading above the lines of each block's rows, and a rule between the blocks."""
        if not self.has_blocks:
            return lines
        blocks = groupby(zip(self.rows, lines, strict=True), lambda pair: pair[0][0])
        parts = ([rule, heading(name), *(line for _, line in own)] for name, own in blocks)
        return [line for part in parts for line in part][1:]

    def _latex_warnings(self, label: str) -> tuple[list[str], list[str]]:
        """The lines beneath the figures, and those that follow the table as a paragraph.

        A table that outgrows its page loses its end, so it holds only as many warnings as fit.
        """
        lengths = accumulate(len(warning) for warning in self.warnings)
        count = sum(length <= _MOST_BENEATH for length in lengths)
        inside, outside = [*self.warnings[:count]], self.warnings[count:]
        if outside:
            inside.append(f"The text has {counted(len(outside), 'further warning')}.")
        text = as_latex(" ".join(inside))
        beneath = [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {text}}}"]
        name = rf"Table~\ref{{tab:{label}}}" if label else "the table"
        after = ["", rf"\noindent\textbf{{Further warnings on {name}.}}", *map(as_latex, outside)]
        return beneath if inside else [], after if outside else []

    def _latex_groups(self) -> list[str]:
        cells, rules, start = [], "", 1
        for name, count in self.spans:
            cells.append(rf"\multicolumn{{{count}}}{{c}}{{{as_latex(name)}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}" if name else ""
            start += count
        return [" & ".join(cells) + r" \\", rules] if cells else []

    def _grid(self, cells: list[list[str]], style: str, first_column: int = 0) -> str:
        sides = ["right" if is_numeric else "left" for is_numeric in self.numeric[first_column:]]
        header, *rows = ([" ".join(cell.split()) for cell in row[first_column:]] for row in cells)
        return tabulate(rows, header, style, disable_numparse=True, colalign=rows and sides)


def in_words(sizes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sizes.items())


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def as_latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))
