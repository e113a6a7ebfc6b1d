#!/usr/bin/env python3
"""Time `priorzoo torus` beside the original TORUS, as whole processes on one core, with their peak memory.

Without the original's path, the baseline is `gzip -dc` of the inputs.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

FILES = ("zscores.gz", "annotations.gz")
ARGUMENTS = ["-d", FILES[0], "--load_zval", "-annot", FILES[1], "-est"]
COPIES = 10


class Run(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    megabytes: float
    output: str


def run(command: list[str], folder: Path, keep_output: bool) -> Run:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdout=output if keep_output else subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed in {folder}")
        output.seek(0)
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Run(usage.ru_utime + usage.ru_stime, wall_seconds, megabytes, output.read())


def compare(folder: Path, commands: dict[str, list[str]], repeats: int) -> Run:
    """Print the median run of each command, taken in turns, and return ours."""
    rounds = [
        {name: run(words, folder, name != "gzip -dc") for name, words in commands.items()} for _ in range(repeats)
    ]
    medians = {name: sorted(runs[name] for runs in rounds)[repeats // 2] for name in commands}
    ours = medians["priorzoo"]
    for name, median in medians.items():
        print(
            f"{folder.name:16} {name:9} {median.cpu_seconds:8.2f} {median.wall_seconds:8.2f} {median.megabytes:8.0f} "
            f"{median.cpu_seconds / ours.cpu_seconds:13.2f}",
            flush=True,
        )
    if "TORUS" in medians:
        gap = max(abs(a - b) for a, b in zip(estimates(ours), estimates(medians["TORUS"]), strict=True))
        print(f"{'':16} estimates differ by at most {gap:.3f}; the original stops early, ours converges")
    return ours


def estimates(result: Run) -> list[float]:
    return [float(line.split()[1]) for line in result.output.splitlines() if line]


def write(path: Path, blocks: Iterator[bytes]) -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with gzip.open(path.with_suffix(".part"), "wb", compresslevel=1) as file:
            file.writelines(blocks)
        path.with_suffix(".part").rename(path)


def gwas_columns(path: Path, names: list[bytes] | None) -> Iterator[bytes]:
    """The named columns without their header, or else the annotations as the original takes them."""
    with gzip.open(path) as file:
        header = next(file).split()
        columns = [header.index(name) for name in names] if names else [0, *range(3, len(header))]
        if not names:
            yield b"\t".join([b"SNP", *(name + b"_d" for name in header[3:])]) + b"\n"
        for fields in map(bytes.split, file):
            yield b"\t".join(fields[column] for column in columns) + b"\n"


def renamed_copies(path: Path) -> Iterator[bytes]:
    """A workload's rows ten times over, each time under new names of variants and genes."""
    for copy in range(COPIES):
        with gzip.open(path) as file:
            if copy and path.name == "annotations.gz":
                file.readline()
            while block := file.read(1 << 20) + file.readline():
                yield block.replace(b"snp", b"rs%d" % copy).replace(b"gene", b"gene%d_" % copy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the workloads are written, and reused from")
    parser.add_argument("--peer", type=Path, help="the original program")
    parser.add_argument("--gwas", type=Path, help="a folder with PolyFun's example: sumstats and annotations.tsv.gz")
    parser.add_argument("--forty-million", action="store_true", help="also run ten times enrich-large, ours alone")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    root = options.folder.resolve() / f"seed{options.seed}"
    folders = [root / "enrich-small", root / "enrich-large"]
    for folder in folders:
        if not (folder / "truth.tsv").exists():
            script = Path(__file__).with_name("workloads.py")
            subprocess.run([sys.executable, script, root, folder.name, "--seed", str(options.seed)], check=True)
    if options.gwas:
        folders.insert(1, root / "gwas_enrichment")
        write(folders[1] / FILES[0], gwas_columns(options.gwas / "sumstats.tsv.gz", [b"SNP", b"locus", b"Z"]))
        write(folders[1] / FILES[1], gwas_columns(options.gwas / "annotations.tsv.gz", None))

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ours = {"priorzoo": [str(Path(sys.executable).with_name("priorzoo")), "torus", *ARGUMENTS]}
    baseline = {"gzip -dc": ["gzip", "-dc", *FILES]}
    peer = {"TORUS": [str(options.peer.resolve()), *ARGUMENTS]} if options.peer else {}
    if not peer:
        print("The original TORUS is absent (--peer), so the only baseline is gzip -dc.")
    print(f"{'input':16} {'command':9} {'CPU s':>8} {'wall s':>8} {'peak MB':>8} {'CPU over ours':>13}")
    large = [compare(folder, ours | peer | baseline, options.repeats) for folder in folders][-1]
    if options.forty_million:
        for name in FILES:
            write(root / "forty-million" / name, renamed_copies(folders[-1] / name))
        huge = compare(root / "forty-million", ours | baseline, 1)
        print(f"{'':16} {huge.cpu_seconds / large.cpu_seconds:.1f} times the CPU time of enrich-large")
        if estimates(huge) != estimates(large):
            sys.exit("Ten copies of the data gave other estimates than one.")


if __name__ == "__main__":
    main()
