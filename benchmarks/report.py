#!/usr/bin/env python3
"""Time `priorzoo report` on saved fits, in a new process each time, and give the size of the page."""

import argparse
import sys
from pathlib import Path

from torus import run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="+", help="results of priorzoo fit")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for folder in map(Path.resolve, options.folder):
        command = [sys.executable, "-m", "priorzoo", "report", str(folder)]
        done = min(
            (run(command, folder.parent, False) for _ in range(options.repeats)), key=lambda run: run.cpu_seconds
        )
        size = (folder / "report.html").stat().st_size / 1e6
        print(f"{folder.name:24}{done.wall_seconds:7.1f} s{done.cpu_seconds:7.1f} CPU s{size:7.2f} MB page")
