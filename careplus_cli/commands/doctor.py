import typer

from careplus_cli.output import printable


def command() -> None:
    """Check settings, connections and permissions, and say how to mend each.

    Exits 1 if a check fails. Run it as the user that cron runs as.

    Example: careplus --home /srv/careplus doctor
    """
    from careplus.settings import load_settings
    from careplus_cli.checkup import examine

    failures = 0
    for finding in examine(load_settings()):
        print(printable(f"{finding.level:<4}  {finding.subject}: {finding.detail}"), flush=True)
        failures += finding.level == "FAIL"
    print(f"{failures} check(s) failed." if failures else "No check failed.")
    raise typer.Exit(1 if failures else 0)
