"""The `careplus` entry point: finds the commands, and turns an error into one line and an exit code."""

import os
import pkgutil
import sqlite3
import sys
from importlib import import_module

import click

from careplus.exceptions import CarePlusError
from careplus_cli import commands
from careplus_cli.startup import own_temporary_folder, tune_process
from careplus_cli.stopping import StopSignal

COMMANDS = sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))


def build_app(names: list[str]) -> click.Group:
    @click.group()
    @click.option(
        "--home", type=click.Path(), help="The folder with .env and careplus.toml. Default: $CAREPLUS_HOME, else here."
    )
    def app(home: str | None) -> None:
        """Support tickets and logs into one source of truth. Try: careplus demo"""
        if home:
            os.environ["CAREPLUS_HOME"] = home

    for name in names:
        app.add_command(import_module(f"{commands.__name__}.{name.replace('-', '_')}").command, name)
    return app


def main() -> None:
    tune_process()
    stop = StopSignal()
    try:
        with own_temporary_folder():
            _run_command()
    except BaseException as error:
        if stop.exit_code:
            sys.exit(stop.exit_code)
        # The warehouse's lock is an SQLite file, so a full disk may show as SQLite's error.
        if not isinstance(error, CarePlusError | OSError | sqlite3.OperationalError):
            raise
        _stop_writing_results()
        if not isinstance(error, BrokenPipeError):
            fix = ". Allow it, or run this as the folder's owner." if isinstance(error, PermissionError) else ""
            print(f"Error: {' '.join(str(error).splitlines())}{fix}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, CarePlusError) else 1)


def _run_command() -> None:
    """Not through Click's own `main`, which would add lines of its own to a Ctrl-C."""
    app = build_app([name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS)
    try:
        with app.make_context("careplus", sys.argv[1:]) as context:
            app.invoke(context)
    except click.exceptions.Exit as end:
        sys.exit(end.exit_code)
    except click.ClickException as mistake:
        mistake.show()
        sys.exit(mistake.exit_code)
    finally:
        sys.stdout.flush()  # Here, a closed pipe or a full disk is an error like any other.


def _stop_writing_results() -> None:
    """Python would try again at exit, and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
