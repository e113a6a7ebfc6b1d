"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

import base64
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from priorzoo.inputs.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def inline_figure(figure: "Figure", description: str) -> Markup:
    """A PNG, whose size does not grow with the number of points drawn."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    encoded = base64.b64encode(image.getvalue()).decode()
    return Markup('<img alt="{}" src="data:image/png;base64,{}">').format(description, encoded)


def sortable_table(table: "pd.DataFrame") -> Markup:
    html = table.to_html(index=False, border=0, classes="sortable", na_rep="", float_format="{:.3g}".format)
    return Markup('<div class="scroll">{}</div>').format(Markup(html))  # to_html escapes cells and headings


def render(template_name: str, path: str | os.PathLike[str], **values: Any) -> None:
    """Write one page, whole or not at all."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters.update(figure=inline_figure, table=sortable_table)
    page = templates.get_template(template_name).render(**values)
    scratch = Path(f"{path}.{os.getpid()}.part")
    try:
        scratch.write_text(page, encoding="utf-8")
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()
