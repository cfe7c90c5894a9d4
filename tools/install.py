"""Install the servers and runtimes that the tests need into .tools/, with no root and no conda client."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
PREFIXES = {
    "servers": ["mysql-server=8.4", "mysql-client=8.4", "postgresql", "nodejs=22", "openjdk=17"],
    "lambda-python": ["python=3.13"],
    "glue-python": ["python=3.11"],
}


async def install_prefix(prefix: Path, specs: list[str]) -> None:
    stamp = prefix / "specs.txt"
    if stamp.exists() and stamp.read_text().split() == specs:
        return
    print(f"Installing {', '.join(specs)}", file=sys.stderr)
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
    stamp.write_text("\n".join(specs))


def install_browser() -> None:
    """conda-forge has no Chromium, so it comes from Debian where we may install it, else from Playwright."""
    if shutil.which("chromium"):
        return
    if os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qq", "-y", "--no-install-recommends", "chromium"], check=True)
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


if __name__ == "__main__":
    for name, wanted in PREFIXES.items():
        asyncio.run(install_prefix(TOOLS / name, wanted))
    install_browser()
