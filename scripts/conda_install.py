"""Installs one conda-forge package into a folder. tools.py runs it in a venv that has py-rattler."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve  # type: ignore[import-not-found]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package")
    parser.add_argument("version")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--downloads", type=Path, required=True)
    parser.add_argument("--no-deps", action="store_true")
    args = parser.parse_args()

    os.environ["RATTLER_CACHE_DIR"] = str(args.downloads)
    spec = f"{args.package} =={args.version}"
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    if args.no_deps:
        records = [record for record in records if record.name.normalized == args.package]
    await install(records, args.prefix, cache_dir=args.downloads, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main())
    # rattler's threads can crash the interpreter while it shuts down.
    os._exit(0)
