#!/usr/bin/env python3
"""Time `priorzoo compare` on the manual's first study, on all cores and with nothing compiled yet, and then again."""

import os
import re
import sys
import tempfile
from pathlib import Path

import pandas as pd
from torus import run

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "studies.md"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(scratch / "cache")
        study = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[0]
        (scratch / "study.toml").write_text(study, encoding="utf-8")
        for label in ("first run", "with every fit reused"):
            done = run([sys.executable, "-m", "priorzoo", "compare", "study.toml", "--out", "out"], scratch, False)
            print(f"{label:24}{done.wall_seconds:7.1f} s")
        seconds = pd.read_csv(scratch / "out" / "results.tsv", sep="\t").query("metric == 'seconds'")
        print(seconds.groupby("method", sort=False)["value"].agg(["median", "max", "sum"]).round(1))
