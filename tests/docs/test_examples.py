"""Every code block of the README and the manual, run page by page as a reader would."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import priorzoo as pz
from priorzoo.cli import main

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK = {"getting-started.md"}
NOT_RUN = ("pip install ", "plink2 ", "python benchmarks/", "python -m benchmarks")  # need a network or other tools
TOO_LONG = "priorzoo compare which-prior "


def examples(page):
    """The fenced blocks, less those of output and the directives of Sphinx."""
    fences = [token for token in MarkdownIt().parse(page.read_text()) if token.type == "fence"]
    return [fence for fence in fences if not fence.info.startswith(("text", "{"))]


def run_command(line):
    program, *arguments = shlex.split(line, comments=True)
    if line.startswith(TOO_LONG):
        return
    if program == "priorzoo":
        assert main(arguments) == 0, line
    elif program == "make":
        subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
    else:
        assert line.startswith(NOT_RUN), f"No rule says how to run: {line}"


def run_block(page, block, namespace):
    # Two replicates take every path that twenty do.
    code = re.sub(r'(replicates"?(?: =|:) )\d+', r"\g<1>2", block.content)
    if block.info == "python":
        # The blank lines make a traceback point at the line of the page.
        exec(compile("\n" * (block.map[0] + 1) + code, page, "exec"), namespace)
    elif block.info == "toml":
        assert tomllib.loads(code)
        Path("study.toml").write_text(code)
    else:
        for line in filter(None, code.replace("\\\n", "").splitlines()):
            run_command(line)


def set_scene(page, namespace):
    """Two pages start where another left off."""
    if page.name == "studies.md":
        own_prior = page.with_name("own-prior.md")
        run_block(own_prior, examples(own_prior)[0], namespace)
    if page.name == "report.md":
        run_command("priorzoo fit study.bed phenotypes.tsv --trait CD8 --out out")
        namespace |= {"fit": pz.open_fit("out"), "prior": pz.Mixed()}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in QUICK else pytest.mark.validate)
        for page in PAGES
        if examples(page)
    ],
)
def test_examples_run(page, namespace):
    set_scene(page, namespace)
    for block in examples(page):
        run_block(page, block, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_use_known_languages_and_public_names(page):
    assert {block.info for block in examples(page)} <= {"python", "sh", "toml"}
    assert set(re.findall(r"\bpz\.(\w+)", page.read_text())) <= set(pz.__all__)
