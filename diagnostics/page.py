"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

import base64
import io
import os
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import Markup

from priorzoo.inference.results.atomic import write_whole

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DOTS_PER_INCH, PIXELS_PER_INCH = 150, 105


def inline_figure(figure: "Figure", description: str) -> Markup:
    """A PNG, whose size does not grow with the number of points drawn."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    encoded, width = base64.b64encode(image.getvalue()).decode(), round(PIXELS_PER_INCH * figure.get_figwidth())
    return Markup('<img alt="{}" width="{}" src="data:image/png;base64,{}">').format(description, width, encoded)


def format_number(value: float) -> str:
    """Three significant digits, or every digit before the point. A missing value is blank."""
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if 999 < abs(value) < 1e9 else f"{value:.3g}"


def sortable_table(table: "pd.DataFrame") -> Markup:
    """Text is set to the left, and numbers to the right."""
    sides = ["" if kind.kind in "iuf" else Markup(' class="text"') for kind in table.dtypes]

    def row(tag: str, cells: Iterable[Any]) -> Markup:
        texts = (cell if not isinstance(cell, float | np.floating) else format_number(cell) for cell in cells)
        cell = Markup("<{0}{1}>{2}</{0}>")
        return Markup("<tr>{}</tr>").format(Markup().join(map(cell.format, repeat(tag), sides, texts)))

    body = Markup("\n").join(row("td", cells) for cells in table.itertuples(index=False))
    layout = Markup('<div class="scroll"><table class="sortable"><thead>{}</thead><tbody>{}</tbody></table></div>')
    return layout.format(row("th", table.columns), body)


def render(template_name: str, path: str | os.PathLike[str], **values: Any) -> None:
    """Write one page, whole or not at all."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(figure=inline_figure, table=sortable_table, number=format_number)
    page = templates.get_template(template_name).render(**values)
    write_whole({Path(path): lambda scratch: scratch.write_text(page, encoding="utf-8")})
