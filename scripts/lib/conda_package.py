"""usage: conda_package.py SPEC FOLDER

Installs one package of conda-forge, without its dependencies, into FOLDER/prefix.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(spec: str, folder: Path, platform: str) -> None:
    gateway = rattler.Gateway(cache_dir=folder / "index")
    found = await gateway.query(["conda-forge"], [platform], [spec], recursive=False)
    records = [record for channel in found for record in channel]
    if not records:
        sys.exit(f"conda-forge has no '{spec}' for {platform}")
    newest = max(records, key=lambda record: (record.version, record.build_number))
    await rattler.install(
        [newest], folder / "prefix", cache_dir=folder / "packages", show_progress=False
    )


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], Path(sys.argv[2]).absolute(), "linux-64"))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
