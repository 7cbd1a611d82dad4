"""Times the release binaries as whole processes, and prints Markdown tables."""

import argparse
import os
import platform
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import batches
import growth
import launch
import reads
import tools
import waits
import writes
from harness import Bench

PARTS: dict[str, Callable[[Bench], None]] = {
    "writes": writes.print_report,
    "batches": batches.print_report,
    "reads": reads.print_report,
    "tools": tools.print_report,
    "waits": waits.print_report,
    "launch": launch.print_report,
    "memory": reads.print_memory_report,
    "drain": writes.fill_and_drain,
    "growth": growth.print_report,
}


def describe_machine(bench: Bench) -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}"
    disk = bench.run("df", "--output=fstype", str(bench.scratch)).split()[-1]
    kernel = platform.release().split("-")[0]
    return f"Measured on {processor} at a load of {os.getloadavg()[0]:.1f}: Linux {kernel}, {disk}"


def main() -> None:
    example = "Example: python3 bench/main.py target/installed/bin --only writes"
    parser = argparse.ArgumentParser(description=__doc__, epilog=example)
    parser.add_argument("tools", type=Path, help="the directory with the binaries")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=100, help="timings in each median")
    arguments = parser.parse_args()
    binaries = arguments.tools.resolve()
    # Beside the binaries: the default temporary directory may be tmpfs, where fsync is free.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=binaries) as scratch:
        bench = Bench(binaries, Path(scratch), arguments.rounds)
        bench.stdin.touch()
        bench.compile_program("floor.c", "floor")
        bench.compile_program("floor.c", "floor-static", "-static")
        bench.compile_program("read_all.c", "read_all")
        bench.compile_program("peak.c", "peak")
        version = bench.run("sqlite3", "--version").split()[0]
        print(f"{describe_machine(bench)}, SQLite {version}.")
        for part in arguments.only:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
