"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

import base64
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import Markup, escape
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from priorzoo.inference.results.atomic import write_whole

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DOTS_PER_INCH, PIXELS_PER_INCH = 150, 105


def inline_figure(figure: "Figure", description: str) -> Markup:
    """A PNG, whose size does not grow with the number of points drawn. A palette makes it smaller and quicker."""
    figure.set_dpi(DOTS_PER_INCH)
    canvas, image = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    pixels = pixels.quantize(method=Image.Quantize.FASTOCTREE)
    # The background's entry is a mean with other pale colours, and would show against the page.
    palette = np.reshape(pixels.getpalette() or (), (-1, 3))
    palette[np.asarray(pixels)[0, 0]] = np.asarray(canvas.buffer_rgba())[0, 0, :3]
    pixels.putpalette(palette.ravel().tolist())
    pixels.save(image, "png")
    encoded, width = base64.b64encode(image.getvalue()).decode(), round(PIXELS_PER_INCH * figure.get_figwidth())
    return Markup('<img alt="{}" width="{}" src="data:image/png;base64,{}">').format(description, width, encoded)


def format_number(value: float) -> str:
    """Three significant digits, or every digit before the point. A missing value is blank."""
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if 999 < abs(value) < 1e9 else f"{value:.3g}"


def sortable_table(table: "pd.DataFrame") -> Markup:
    """Text is set to the left, and numbers to the right. Only a `reason` may wrap."""
    styles = [' class="text prose"' if name == "reason" else ' class="text"' for name in table.columns]
    sides = ["" if kind.kind in "iuf" else style for kind, style in zip(table.dtypes, styles, strict=True)]

    def row(tag: str, cells: Iterable[Any]) -> str:
        texts = (format_number(float(x)) if isinstance(x, float | np.floating) else escape(x) for x in cells)
        return (
            "<tr>" + "".join(f"<{tag}{side}>{text}</{tag}>" for side, text in zip(sides, texts, strict=True)) + "</tr>"
        )

    head, body = row("th", table.columns), "\n".join(row("td", cells) for cells in table.itertuples(index=False))
    return Markup(
        f'<div class="scroll"><table class="sortable"><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    )


def render(template: str | Path, path: str | os.PathLike[str], **values: Any) -> None:
    """Write one page, whole or not at all, from one of `templates` or one at a path, which may extend those."""
    here = Path(__file__).parents[1] / "templates"
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([(here / template).parent, here]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(figure=inline_figure, table=sortable_table, number=format_number)
    page = templates.get_template(Path(template).name).render(**values)
    write_whole({Path(path): lambda scratch: scratch.write_text(page, encoding="utf-8")})
