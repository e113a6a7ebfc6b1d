"""Run the notebooks, each in a fresh kernel, and fail if any cell does.

python tutorials/run.py                 every notebook; nothing is changed
python tutorials/run.py 02 04           those whose names start with 02 or 04
python tutorials/run.py --write 02      also store the outputs in the notebook
"""

import argparse
import base64
import io
import os
import re
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from PIL import Image
from traitlets.config import Config

FOLDER = Path(__file__).resolve().parent
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def execute(notebook: nbformat.NotebookNode, scratch: Path) -> None:
    """Run every cell. The kernel works and keeps its temporary files in `scratch`, so a run leaves nothing behind."""
    # Sockets in a private folder, since the default is unencrypted TCP.
    config = Config({"KernelManager": {"transport": "ipc", "ip": str(scratch / "kernel")}})
    client = NotebookClient(notebook, config=config, record_timing=False, coalesce_streams=True)
    no_progress = {"TQDM_DISABLE": "1"}
    client.execute(cwd=scratch, env=os.environ | no_progress | {"TMPDIR": str(scratch)})


def with_palette(png: str) -> str:
    """The figure in 256 colours, which takes about half the space. Both are in base 64."""
    smaller = io.BytesIO()
    figure = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    figure.quantize(method=Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def make_portable(notebook: nbformat.NotebookNode, scratch: Path) -> None:
    """Drop what belongs to this run or this machine: its paths, versions and metadata. Shrink the figures."""
    folders = (scratch, sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), FOLDER.parent)
    paths = re.compile("|".join(re.escape(f"{folder}{os.sep}") for folder in folders))
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata = {}
        for output in cell.get("outputs", []):
            if output.output_type == "stream":
                output.text = paths.sub("", output.text)
            for kind, content in output.get("data", {}).items():
                if kind.startswith("text/"):
                    output.data[kind] = paths.sub("", content)
                elif kind == "image/png":
                    output.data[kind] = with_palette(content)


def run(path: Path, write: bool) -> bool:
    """Run one notebook, print its times, and say whether it passed. One that fails is never written."""
    notebook = nbformat.read(path, as_version=4)
    start, before = time.perf_counter(), os.times()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        try:
            execute(notebook, scratch)
        except (CellExecutionError, DeadKernelError) as error:
            print(f"{path.name} failed:\n{error}", file=sys.stderr)
            return False
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"{path.name}: {time.perf_counter() - start:.0f} s wall, {cpu:.0f} s CPU", flush=True)
    if write:
        make_portable(notebook, scratch)
        nbformat.write(notebook, path)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="notebooks, by path or by the start of their names (default: all)")
    parser.add_argument("--write", action="store_true", help="store the outputs in the notebooks")
    arguments = parser.parse_args()
    paths: list[Path] = []
    for name in arguments.names or [""]:
        found = [Path(name)] if Path(name).is_file() else sorted(FOLDER.glob(f"{Path(name).name}*"))
        found = [path for path in found if path.suffix == ".ipynb" and not path.name.startswith(".")]
        if not found:
            parser.error(f"no notebook's name starts with {name!r}")
        paths += found
    passed = [run(path, arguments.write) for path in paths]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
