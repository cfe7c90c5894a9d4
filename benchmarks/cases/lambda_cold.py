"""One day's log through the deployed handler, cold, against a handler on boto3 and pandas.

Both start on Lambda's Python with bytecode at hand, and call the same emulated S3.
"""

import subprocess
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from benchmarks.deployed import ENTRIES_A_DAY, LOG_COLUMNS, LOGS, PARSE, deployed, log_event
from benchmarks.harness import ROOT, ROUNDS, Contender, check_same_rows, race
from benchmarks.inputs import write_logs

NAME = "support_logs_2025-07-01.log"
REAL_DAY = ROOT.parent / "shared/data/july-2025/logs" / NAME
THEIRS = "support-logs/processed/theirs.parquet"
FLOOR = """
import sys
sys.path.insert(0, sys.argv[1])
import botocore.session, numpy, pyarrow.compute, pyarrow.parquet
botocore.session.get_session().create_client("s3")
"""


def run(scratch: Path) -> None:
    day = REAL_DAY if REAL_DAY.exists() else write_logs(scratch / NAME, ENTRIES_A_DAY)
    with deployed(scratch) as user:
        function, calls = user.account.functions[PARSE], user.account.gateway.calls
        key = user.upload(LOGS.folder, NAME, day.read_text(encoding="utf-8"))
        (python, *flags), environment = function.launch()
        request = scratch / "request.json"
        request.write_text(function.request(log_event(user, NAME)))
        libraries = {"PYTHONPATH": f"{_install(python, scratch / 'libraries')}:{ROOT}"}
        contenders = [
            Contender(
                "careplus",
                ["sh", "-c", 'exec "$@" < "$0"', request, python, *flags],
                environment,
                before=lambda: user.lake.delete("ledger/support_logs/2025-07.jsonl"),
            ),
            Contender(
                "boto3 and pandas",
                [python, "-S", "-m", "benchmarks.peers.logs_lambda", user.lake.bucket, key, THEIRS],
                environment | libraries,
            ),
            Contender("floor: imports and a client", [python, *flags[:-1], "-c", FLOOR, function.bundle], environment),
        ]
        calls.clear()
        race(f"A cold handler on one day of {day.stat().st_size // 1000} KB", contenders, 2 * ROUNDS + 1)
        print(f"careplus makes {len(calls) // (2 * ROUNDS + 1) - 2} requests, and the other 2.")
        (ours,) = [key for key in user.entries(LOGS.name)[NAME].outputs if "/processed/" in key]
        for name, key in (("ours", ours), ("theirs", THEIRS)):
            (scratch / f"{name}.parquet").write_bytes(user.lake.read(key)[0])
    check_same_rows(*(f"SELECT {LOG_COLUMNS} FROM '{scratch / name}.parquet'" for name in ("ours", "theirs")))


def _install(python: Path, folder: Path) -> Path:
    pins = [f"{name}=={version(name)}" for name in ("boto3", "botocore", "numpy", "pandas", "pyarrow")]
    options = ["--quiet", "--compile-bytecode", "--python", python, "--target", folder]
    subprocess.run([find_uv_bin(), "pip", "install", *options, *pins], check=True)
    return folder
