"""The `careplus` entry point: finds the commands, and turns an error into one line and an exit code."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from careplus.exceptions import CarePlusError
from careplus_cli import commands

COMMANDS = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))


def _options(
    home: Annotated[
        Path | None, typer.Option(help="The folder with .env and careplus.toml. Default: $CAREPLUS_HOME, else here.")
    ] = None,
) -> None:
    """Support tickets and logs into one source of truth. Try: careplus demo"""
    if home:
        os.environ["CAREPLUS_HOME"] = str(home)


def build_app(names: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in names:
        app.command(name)(import_module(f"{commands.__name__}.{name}").command)
    return app


def main() -> None:
    # NumPy would start a thread pool for linear algebra, which nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator cannot reuse what NumPy frees, which adds some 60 MB to the peak.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # The interpreter's last collections would walk every object of every library, for 0.1 s or more.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Cron's locale may be plain ASCII.
    try:
        build_app([name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS)(prog_name="careplus")
    except (CarePlusError, OSError) as error:
        print(f"Error: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, CarePlusError) else 1)
