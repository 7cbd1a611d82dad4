"""Prints the functions that everyday commands execute, in the order that build.rs links them."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

RELEASE_DIRECTORY = Path(__file__).resolve().parent
# In a mangled name: crate hashes, back references, impl indices and LLVM's suffix.
VARYING_PARTS = re.compile(
    r"(Cs[0-9A-Za-z]+_|B[0-9A-Za-z]{0,3}_|(?<=[MX])s[0-9A-Za-z]{0,2}_|\.llvm\.\d+)+"
)
MAX_GLOB_LENGTH = 200


def trace_workload(binary: Path, scratch: Path) -> list[Path]:
    """Runs workload.sh with each tool under callgrind. Returns a profile per process."""
    directories = [scratch / name for name in ("links", "wrappers", "project", "profiles")]
    links, wrappers, project, profiles = directories
    for directory in directories:
        directory.mkdir()
    for source in (RELEASE_DIRECTORY.parent / "src/bin").glob("*.rs"):
        tool = source.stem
        (links / tool).symlink_to(binary)
        output = f"--callgrind-out-file={profiles / tool}.%p"
        command = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", output, str(links / tool)]
        (wrappers / tool).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (wrappers / tool).chmod(0o755)
    environment = {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PATH": f"{wrappers}:{os.environ['PATH']}",
    }
    workload = ["sh", str(RELEASE_DIRECTORY / "workload.sh")]
    subprocess.run(workload, cwd=project, env=environment, stdout=subprocess.DEVNULL, check=True)
    return list(profiles.iterdir())


def convert_to_glob(symbol: str) -> str:
    if not symbol.startswith("_R"):
        return symbol
    glob = VARYING_PARTS.sub("*", symbol)
    return glob if len(glob) <= MAX_GLOB_LENGTH else glob[:MAX_GLOB_LENGTH].rstrip("*") + "*"


def read_globs(profile: Path) -> set[str]:
    symbols = re.findall(r"^c?fn=\(\d+\) ([A-Za-z_][\w.]*)", profile.read_text(), re.MULTILINE)
    return set(map(convert_to_glob, symbols))


def order_functions(profiles: list[Path]) -> list[str]:
    """Puts first the functions of the shortest processes, to which a page fault matters most, and
    groups the functions that the same processes execute."""
    processes = sorted(map(read_globs, profiles), key=lambda globs: (len(globs), sorted(globs)))

    def get_sort_key(glob: str) -> tuple[list[bool], str]:
        return [glob not in process for process in processes], glob

    return sorted(set().union(*processes), key=get_sort_key)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of pyr-run, with its symbols")
    binary = parser.parse_args().binary.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        print(*order_functions(trace_workload(binary, Path(scratch))), sep="\n")


if __name__ == "__main__":
    main()
