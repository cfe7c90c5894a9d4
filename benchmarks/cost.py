"""A month's bill, from what one day uses in the rehearsal. docs/cost.md explains the method."""

import json
import math
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from benchmarks import deployed as rig
from benchmarks.inputs import TICKET_COLUMNS, ticket_rows
from careplus.aws.deploy import Deploy
from careplus.aws.glue_runs import BYTES_PER_WORKER
from careplus.lake.s3 import MULTIPART_BYTES
from careplus_cli.output import print_table
from tests.rehearsal.account import alarms
from tests.rehearsal.user import User

GB, DAYS = 1e9, 30
# List prices in us-east-1: dollars for one, and how many are free each month in any account.
PRICES = {
    "Redshift RPU-hours": (0.375, 0),
    "Redshift GB stored": (0.024, 0),
    "Glue DPU-hours": (0.44, 0),
    "Glue catalog requests": (1e-6, 1e6),
    "Lambda GB-seconds": (0.0000166667, 400_000),
    "Lambda invocations": (0.2e-6, 1e6),
    "S3 GB stored": (0.023, 0),
    "S3 PUT and LIST": (5e-6, 0),
    "S3 GET and HEAD": (0.4e-6, 0),
    "SQS requests": (0.4e-6, 1e6),
    "Secrets": (0.40, 0),
    "Alarms": (0.10, 10),
    "Custom metrics": (0.30, 10),
    "Dashboards": (3.00, 3),
    "Log GB": (0.50, 5),
}

# What no emulator can measure, each assumed on the dear side.
REQUEST_SECONDS = 0.03
S3_BYTES_A_SECOND = 50e6
GLUE_START_SECONDS = 60
GLUE_LOG_BYTES = 2e6
REDSHIFT_BYTES_A_SECOND = 5e6
REDSHIFT_EMPTY_GB = 10
POLLS_A_DAY = 5 * 86_400 / 20
ONE_CPU_MB = 1769
LOG_ENTRIES = (85, 85_000, 850_000, 2_975_000)


@dataclass(frozen=True)
class Day:
    """`uses` is what was counted. Glue and Redshift are billed by the run, so theirs is worked out from the rest."""

    uses: Counter
    log_bytes: float
    ticket_bytes: float
    parquet_bytes: float
    glue_runs: int
    loads: int


@dataclass(frozen=True)
class Rates:
    lambda_seconds_a_byte: float
    glue_seconds_a_byte: float


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="careplus-cost-") as folder, rig.deployed(Path(folder)) as user:
        scratch = Path(folder)
        # The sweep reads a page of the ledger for each month, so the lake is given a year of them.
        for month in range(1, 13):
            _send_tickets(user, date(2024, month, 1), rig.TICKETS_A_DAY)
            rig.put_log(user, scratch, f"2024-{month:02}-01.log", rig.ENTRIES_A_DAY)
        user.account.settle()
        july, thousand = (
            _rehearse_day(user, scratch, date(2024, 12, day), times) for day, times in ((10, 1), (20, 1000))
        )
        standing = _standing(user)
        rates = Rates(_measure_handler(user, scratch), _measure_glue(user, scratch))
        rpus = user.account.redshift.workgroup["BaseCapacity"]
    days = {"July's volume": july, "1,000x": thousand, "100,000x": _scaled(thousand, 100, rates)}
    _report({name: _month(day, rates, rpus) + standing for name, day in days.items()})


def _send_tickets(user: User, day: date, count: int) -> int:
    text = "".join(f"{','.join(row)}\n" for row in [[TICKET_COLUMNS], *ticket_rows(count)])
    user.upload("support-tickets", f"support_tickets_{day}.csv", text.replace("2025-07-01", str(day)))
    return len(text)


def _rehearse_day(user: User, scratch: Path, day: date, times: int) -> Day:
    """The night brings a log, the day's tickets, and the day before's again, as some of those were resolved since."""
    account = user.account
    for function in account.functions.values():
        function.stop()
    account.gateway.calls.clear()
    seen, runs = len(account.invocations), len(account.glue.runs)
    log_bytes = rig.put_log(user, scratch, f"{day}.log", rig.ENTRIES_A_DAY * times)
    ticket_bytes = sum(_send_tickets(user, it, rig.TICKETS_A_DAY * times) for it in (day, day.replace(day=day.day - 1)))
    account.pass_time(days=1)

    calls, uses = account.gateway.calls, Counter()
    for call in calls:
        if call.service == "s3" and call.operation != "DeleteObject":
            uses["S3 GET and HEAD" if call.operation in ("GetObject", "HeadObject") else "S3 PUT and LIST"] += 1
        uses["Glue catalog requests"] += call.service == "glue"
        uses["SQS requests"] += 3 * (call.service == "sqs")
    for name, function in account.functions.items():
        if invocations := [item for item in account.invocations[seen:] if item.function == name]:
            # After half an hour's rest a function is cold again, and its start is billed.
            cpu = sum(max(item.cpu_seconds, invocations[0].cpu_seconds) for item in invocations)
            waits = REQUEST_SECONDS * sum(call.caller == function.role for call in calls)
            waits += log_bytes / S3_BYTES_A_SECOND if name == rig.PARSE else 0
            uses["Lambda GB-seconds"] += (cpu * max(1, ONE_CPU_MB / function.memory) + waits) * function.memory / 1024
            uses["Lambda invocations"] += len(invocations)
            uses["Log GB"] += sum(len(item.log) + 500 for item in invocations) / GB
    written = [call.parameters for call in calls if call.operation in ("PutObject", "UploadPart")]
    parquet_bytes = sum(item["Bytes"] for item in written if item["Key"].endswith(".parquet"))
    loads = len({call.at // 60 for call in calls if call.operation.endswith("ExecuteStatement")})
    return Day(uses, log_bytes, ticket_bytes, parquet_bytes, len(account.glue.runs) - runs, loads)


def _standing(user: User) -> Counter:
    """What is billed whatever the volume."""
    account = user.account
    kinds = {"Secrets": "SecretsManager::Secret", "Alarms": "CloudWatch::Alarm", "Dashboards": "CloudWatch::Dashboard"}
    uses = Counter({name: len(account.stacks.of_type(f"AWS::{kind}")) for name, kind in kinds.items()})
    metrics = {json.dumps(metric) for metric, _ in alarms.metrics(account)}
    return uses + Counter({"Custom metrics": len(metrics), "SQS requests": len(account.sources) * POLLS_A_DAY * DAYS})


def _measure_handler(user: User, scratch: Path) -> float:
    function, rows = user.account.functions[rig.PARSE], []
    for entries in LOG_ENTRIES:
        name = f"{entries}_2025-07-01.log"
        size = rig.put_log(user, scratch, name, entries)
        function.stop()
        done = function.invoke(rig.log_event(user, name))
        rig.check_processed(user, name, entries)
        rows.append([entries, round(size / 1e6, 2), round(done.cpu_seconds, 1), round(done.megabytes)])
    print("\nThe parse handler, cold")
    print_table(["entries", "MB", "CPU seconds", "peak MB"], rows)
    return done.cpu_seconds / size + 1 / S3_BYTES_A_SECOND


def _measure_glue(user: User, scratch: Path) -> float:
    glue, seconds, entries = user.account.glue, [], LOG_ENTRIES[2]
    for count in (LOG_ENTRIES[0], entries):
        name = f"{count}_2025-07-01.log"
        arguments, began = rig.reserve_for_glue(user, name), time.monotonic()
        glue.spark.run(glue.jobs[rig.JOB], arguments)
        seconds.append(time.monotonic() - began)
        rig.check_processed(user, name, count)
    rate = (seconds[1] - seconds[0]) / user.entries(rig.LOGS.name)[name].size
    print(f"\nThe Glue script takes {rate * GB:.0f} seconds a GB, after its start.")
    return rate + 1 / S3_BYTES_A_SECOND


def _scaled(day: Day, times: int, rates: Rates) -> Day:
    """As many files, each larger. The log is then too large for Lambda, or takes it longer."""
    sizes = [times * size for size in (day.log_bytes, day.ticket_bytes, day.parquet_bytes)]
    more = Counter({"S3 PUT and LIST": math.ceil(sum(sizes) / MULTIPART_BYTES)})
    if not rig.LOGS.needs_glue(int(sizes[0])):
        more["Lambda GB-seconds"] = sizes[0] * rates.lambda_seconds_a_byte * Deploy().lambda_memory_mb / 1024
        return Day(day.uses + more, *sizes, day.glue_runs, day.loads)
    return Day(day.uses + more, *sizes, day.glue_runs + 1, day.loads)


def _month(day: Day, rates: Rates, rpus: int) -> Counter:
    """The thirteenth month: a year of data is stored."""
    in_glue = day.ticket_bytes + day.log_bytes * rig.LOGS.needs_glue(int(day.log_bytes))
    workers = min(2 + in_glue // BYTES_PER_WORKER, Deploy().glue_max_workers)
    glue_seconds = day.glue_runs * GLUE_START_SECONDS + in_glue * rates.glue_seconds_a_byte
    redshift_seconds = day.loads * 60 + day.parquet_bytes / REDSHIFT_BYTES_A_SECOND
    daily = day.uses + Counter(
        {
            "Glue DPU-hours": workers * glue_seconds / 3600,
            "Redshift RPU-hours": rpus * redshift_seconds / 3600,
            "Log GB": day.glue_runs * GLUE_LOG_BYTES / GB,
        }
    )
    stored = {
        "S3 GB stored": 365 * (day.log_bytes + day.ticket_bytes + day.parquet_bytes) / GB,
        "Redshift GB stored": REDSHIFT_EMPTY_GB + 365 * day.parquet_bytes / GB,
    }
    return Counter({name: DAYS * amount for name, amount in daily.items()} | stored)


def _report(months: dict[str, Counter]) -> None:
    def cost(month: Counter, name: str, with_free: bool) -> float:
        price, free = PRICES[name]
        return max(0, month[name] - free * with_free) * price

    def cell(month: Counter, name: str) -> str:
        amount = f"{month[name]:,.0f}" if month[name] >= 100 else f"{round(month[name], 2):g}"
        return f"{amount} = ${cost(month, name, False):.2f}"

    rows = [[name, *(cell(month, name) for month in months.values())] for name in PRICES]
    for title, with_free in (("Total at list prices", False), ("Total after the free allowances", True)):
        rows.append([title, *(f"${sum(cost(it, name, with_free) for name in PRICES):.2f}" for it in months.values())])
    print("\nA month")
    print_table(["", *months], rows)


if __name__ == "__main__":
    main()
