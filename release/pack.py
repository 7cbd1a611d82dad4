"""Packs a staged installation as a .tar.xz archive, and writes the checksums of the release files."""

import argparse
import hashlib
import tarfile
from pathlib import Path

MAX_ARCHIVE_BYTES = 15_000_000
CHECKSUM_FILE = "SHA256SUMS"


def reset_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Run as root, `tar` would otherwise give the builder's user id the target directories."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def write_archive(stage: Path, output_directory: Path) -> None:
    path = output_directory / f"{stage.name}.tar.xz"
    with tarfile.open(path, "w:xz", preset=9) as archive:
        archive.add(stage, stage.name, filter=reset_owner)
    if (size := path.stat().st_size) > MAX_ARCHIVE_BYTES:
        raise SystemExit(f"{path} has {size} bytes, and the limit is {MAX_ARCHIVE_BYTES}")


def write_checksums(output_directory: Path) -> None:
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        for path in sorted(output_directory.iterdir())
        if path.name != CHECKSUM_FILE
    ]
    (output_directory / CHECKSUM_FILE).write_bytes("".join(lines).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", type=Path, help="the directory that has bin and share")
    parser.add_argument("output_directory", type=Path, help="the directory of the release files")
    arguments = parser.parse_args()
    write_archive(arguments.stage, arguments.output_directory)
    write_checksums(arguments.output_directory)


if __name__ == "__main__":
    main()
