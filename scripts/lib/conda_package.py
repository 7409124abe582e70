"""usage: conda_package.py FOLDER CACHE SPEC...

Installs packages of conda-forge, without their dependencies, into FOLDER.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, cache: Path, specs: list[str]) -> None:
    gateway = rattler.Gateway(cache_dir=cache / "index")
    platform = rattler.Platform.current()
    newest = []
    for spec in specs:
        found = await gateway.query(["conda-forge"], [platform], [spec], recursive=False)
        records = [record for channel in found for record in channel]
        if not records:
            sys.exit(f"conda-forge has no '{spec}' for {platform}")
        newest.append(max(records, key=lambda record: (record.version, record.build_number)))
    await rattler.install(newest, folder, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), sys.argv[3:]))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
