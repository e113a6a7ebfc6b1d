"""Sphinx settings, and a directive that lists the public names so that the API page cannot fall behind."""

import inspect
import re
from dataclasses import fields, is_dataclass

from sphinx.util.docutils import SphinxDirective

import priorzoo as pz

project = html_title = "priorzoo"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


class PublicNames(SphinxDirective):
    """Document the public functions and classes that are defined in one folder."""

    required_arguments = 1

    def run(self):
        blocks = []
        for name in pz.__all__:
            thing = getattr(pz, name)
            if getattr(thing, "__module__", "").startswith(f"priorzoo.{self.arguments[0]}."):
                kind, options = ("class", "\n   :members:") if inspect.isclass(thing) else ("function", "")
                blocks.append(f"```{{eval-rst}}\n.. auto{kind}:: priorzoo.{name}{options}\n```")
        return self.parse_text_to_nodes("\n".join(blocks))


def complete_docstring(app, what, name, thing, options, lines):
    """Keep a plain docstring's model and its |z| from being read as markup, and list a prior's settings."""
    in_model = False
    for index, line in enumerate(lines):
        if index >= 2 and lines[index - 2].endswith("::"):
            in_model = True
            if not line.startswith(" "):  # the formatter leaves a model flush if it ends the docstring
                lines[index:] = [f"    {rest}" for rest in lines[index:]]
        elif line and not line.startswith(" "):
            in_model = False
        if not in_model:
            lines[index] = re.sub(r"(`[^`]*`)|(\||_\b)", lambda found: found[1] or f"\\{found[2]}", line)
    if what == "class" and is_dataclass(thing):
        settings = [field for field in fields(thing) if "meaning" in field.metadata]
        lines += ["", *(f":param {field.name}: {field.metadata['meaning']}" for field in settings)]


def setup(app):
    app.add_directive("public-names", PublicNames)
    app.connect("autodoc-process-docstring", complete_docstring)
