"""`careplus clean support_logs` against Polars and pandas, then on damaged and on ten times the input."""

from pathlib import Path

from benchmarks.harness import CAREPLUS, Contender, check_same_rows, peer, race
from benchmarks.inputs import write_logs

MILLION = 1_000_000


def ours(name: str, source: Path) -> Contender:
    return Contender(name, [CAREPLUS, "clean", "support_logs", source, "-o", source.with_suffix(".parquet")])


def rows_of(path: Path) -> str:
    return f"SELECT * FROM '{path.with_suffix('.parquet')}'"


def run(scratch: Path) -> None:
    for title, entries in (("One day of 85 log entries", 85), ("1M log entries", MILLION)):
        plain = write_logs(scratch / "plain.log", entries)
        peers = [Contender(it, peer("clean_logs", it, plain, scratch / f"{it}.parquet")) for it in ("polars", "pandas")]
        race(title, [ours("careplus", plain), *peers])
        for it in peers:
            check_same_rows(rows_of(plain), rows_of(scratch / it.name))

    crlf = write_logs(scratch / "crlf.log", MILLION, newline="\r\n")
    damaged = {share: write_logs(scratch / f"bad{share}.log", MILLION, malformed=share / 100) for share in (1, 10)}
    others = [ours(f"{share}% malformed", path) for share, path in damaged.items()]
    race("1M log entries, as they may come", [ours("plain", plain), ours("CRLF", crlf), *others])
    check_same_rows(rows_of(crlf), rows_of(plain))

    large = write_logs(scratch / "large.log", 10 * MILLION)
    race("10M log entries", [ours("1M", plain), ours("10M", large)], rounds=1)
    check_same_rows(rows_of(large), f"SELECT DISTINCT * FROM ({rows_of(large)})")
