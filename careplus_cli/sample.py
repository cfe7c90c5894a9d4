"""A seeded, invented month of tickets and logs, as dirty as real ones, with the counts that cleaning must report.

The story in it: tickets follow working hours, urgent ones are closed sooner, backend errors slow a ticket down,
and about two thirds of the way through, the payment service fails for an afternoon.
"""

import random
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path

from careplus.exceptions import SettingError

_TICKET_COLUMNS = [
    "ticket_id",
    "created_at",
    "resolved_at",
    "agent",
    "priority",
    "num_interactions",
    "IssUeCat",
    "channel",
    "status",
    "agent_feedback",
]
_HOURLY_LOAD = (1, 1, 1, 1, 1, 2, 3, 6, 11, 16, 18, 17, 13, 14, 16, 15, 12, 9, 6, 5, 4, 3, 2, 1)
_WEEKDAY_LOAD = (1.3, 1.2, 1.15, 1.1, 1.05, 0.65, 0.55)
_AGENT_PACE = {f"Agent {number:02}": pace for number, pace in enumerate((0.7, 0.85, 0.95, 1, 1.15, 1.45), 1)}
_PRIORITY_MINUTES = {"High": 130, "Medium": 520, "Low": 1300}
_CHANNEL_PACE = {"Email": 1.25, "Chat": 0.7, "Web Form": 1.15, "Phone": 0.8}
# Each category's share of tickets, how long it takes against the rest, and the service behind it.
_CATEGORIES = {
    "Login Issue": (28, 0.6, "AuthService"),
    "Payment Failure": (22, 1.0, "PaymentService"),
    "Account Locked": (18, 0.5, "AccountService"),
    "Bug Report": (20, 1.7, "AppService"),
    "Feature Request": (12, 2.0, "PortalService"),
}
# Each client's share of tickets, and the CPU points that it adds.
_CLIENTS = {
    "Mozilla/5.0 (X11; Linux x86_64)": (38, 4),
    "Mobile-Safari/605.1": (30, 0),
    "CarePlusApp/4.2 (Android)": (17, -3),
    "python-requests/2.32": (9, 12),
    "curl/8.5.0": (6, -6),
}
_MISSPELT = {"Low": "Lw", "Medium": "Medum", "High": "Hgh"}
_MISSPELT |= {"INFO": "INF0", "DEBUG": "DEBG", "WARNING": "warnING", "ERROR": "EROR"}
_EVENTS = {
    "DEBUG": ("cache_lookup", "Session cache checked"),
    "INFO": ("request_served", "Request served"),
    "WARNING": ("slow_request", "Upstream was slow to answer"),
    "ERROR": ("request_failed", "Upstream did not answer"),
}
_STACK_TRACE = """Upstream did not answer
Traceback (most recent call last):
  File "payments/gateway.py", line 88, in charge
    reply = pool.post("/charge", order)
TimeoutError: no free connection --- pool of 20 exhausted"""
_INCIDENT_LENGTH = timedelta(hours=4)


@dataclass(frozen=True)
class Counts:
    read: int
    loaded: int
    duplicates: int
    rejected: int


@dataclass(frozen=True)
class Sample:
    """`counts` is by dataset name. `incident` is when the payment service starts to fail."""

    logs_dir: Path
    tickets_url: str
    first_day: date
    last_day: date
    incident: datetime
    counts: dict[str, Counts]


@dataclass(frozen=True)
class _Ticket:
    id: str
    created: datetime
    category: str
    priority: str
    hit_errors: bool


def write_sample(folder: Path, first_day: date, days: int = 30, seed: int = 1, tickets_per_day: int = 25) -> Sample:
    """Writes `logs/` and `tickets.db` in `folder`, over an earlier sample. Nothing is dated after the last day."""
    if days < 1 or tickets_per_day < 1:
        raise SettingError("A sample needs at least one day, and at least one ticket a day.")
    month = _Month(random.Random(seed), first_day, days)
    tickets = month.tickets(tickets_per_day)
    logs_dir, database = folder.absolute() / "logs", folder.absolute() / "tickets.db"
    logs_dir.mkdir(parents=True, exist_ok=True)
    for earlier in (*logs_dir.glob("support_logs_????-??-??.log"), database):
        earlier.unlink(missing_ok=True)
    counts = {
        "support_logs": _write_logs(month, tickets, logs_dir),
        "support_tickets": _write_tickets(month, tickets, database),
    }
    return Sample(logs_dir, f"sqlite:///{database}", first_day, first_day + timedelta(days - 1), month.incident, counts)


class _Month:
    def __init__(self, dice: random.Random, first_day: date, days: int) -> None:
        self.dice = dice
        self.days = [first_day + timedelta(offset) for offset in range(days)]
        self.end = datetime.combine(self.days[-1], time(23, 59, 59))
        workdays = [day for day in self.days if day.weekday() < 5] or self.days
        self.incident = datetime.combine(workdays[len(workdays) * 2 // 3], time(12))

    def chance(self, share: float) -> bool:
        return self.dice.random() < share

    def pick(self, weights: dict[str, int]) -> str:
        return self.dice.choices(list(weights), list(weights.values()))[0]

    def spelt(self, word: str) -> str:
        return _MISSPELT[word] if self.chance(0.1) else word

    def in_incident(self, moment: datetime) -> bool:
        return self.incident <= moment < self.incident + _INCIDENT_LENGTH

    def tickets(self, per_day: int) -> list[_Ticket]:
        arrivals = [(self.incident + _INCIDENT_LENGTH * self.dice.random(), True) for _ in range(per_day * 3 // 2)]
        for day in self.days:
            count = max(1, round(per_day * _WEEKDAY_LOAD[day.weekday()] * self.dice.uniform(0.8, 1.2)))
            hours = self.dice.choices(range(24), _HOURLY_LOAD, k=count)
            arrivals += [(datetime.combine(day, time(hour, self.dice.randrange(60))), False) for hour in hours]
        return [self._ticket(number, *arrival) for number, arrival in enumerate(sorted(arrivals), 10_001)]

    def _ticket(self, number: int, created: datetime, from_incident: bool) -> _Ticket:
        if from_incident:
            category, priority = "Payment Failure", self.pick({"High": 70, "Medium": 30})
        else:
            category = self.pick({name: share for name, (share, _, _) in _CATEGORIES.items()})
            urgent = category != "Feature Request"
            priority = self.pick({"High": 22 * urgent, "Medium": 48, "Low": 30})
        hit_errors = self.chance(0.85 if from_incident else 0.25 if category == "Bug Report" else 0.07)
        return _Ticket(f"TCK{number}", created.replace(second=0, microsecond=0), category, priority, hit_errors)

    def ticket_row(self, ticket: _Ticket) -> list[str | None]:
        dice = self.dice
        agent = dice.choices(list(_AGENT_PACE), [1 / pace for pace in _AGENT_PACE.values()])[0]
        channel = self.pick({"Email": 33, "Chat": 29, "Web Form": 21, "Phone": 35 if ticket.priority == "High" else 13})
        effort = dice.lognormvariate(0, 0.6) * _CATEGORIES[ticket.category][1] * (2.6 if ticket.hit_errors else 1)
        minutes = _PRIORITY_MINUTES[ticket.priority] * effort * _AGENT_PACE[agent] * _CHANNEL_PACE[channel]
        # Some customers go quiet, which leaves a backlog of older tickets.
        if self.chance(0.01 if ticket.priority == "High" else 0.08):
            minutes += dice.uniform(2, 20) * 24 * 60
        closed = ticket.created + timedelta(minutes=max(3, round(minutes)))
        if not 7 <= closed.hour < 21:
            closed = datetime.combine((closed + timedelta(hours=3)).date(), time(7 + dice.randrange(2), closed.minute))
        status = "Escalated" if self.chance(0.2 if ticket.hit_errors else 0.03) else "Resolved"
        is_open = closed > self.end
        return [
            ticket.id,
            f"{ticket.created:%Y-%m-%d %H:%M}",
            None if is_open else f"{closed:%Y-%m-%d %H:%M}",
            agent,
            self.spelt(ticket.priority),
            "-999999" if self.chance(0.12) else str(min(14, max(1, round(effort * dice.uniform(1.5, 3.5))))),
            ticket.category,
            channel,
            "Open" if is_open else status,
            "",
        ]

    def entries(self, ticket: _Ticket) -> list[tuple[datetime, str, bool]]:
        """Each entry's time, its text, and whether cleaning must reject it. No two are equal."""
        dice, found = self.dice, []
        client = self.pick({name: share for name, (share, _) in _CLIENTS.items()})
        # These ranges are reserved for documentation, so no real host is named.
        address = f"{dice.choice(('192.0.2', '198.51.100', '203.0.113'))}.{dice.randint(1, 254)}"
        moment = ticket.created
        for step in range(dice.randint(2, 5) + 2 * ticket.hit_errors):
            moment += timedelta(seconds=dice.randint(1, 900 if step else 59))
            if moment > self.end:
                break
            strained = self.in_incident(moment)
            failed = ticket.hit_errors and (step == 0 or self.chance(0.5 if strained else 0.2))
            level = "ERROR" if failed else self.pick({"INFO": 58, "DEBUG": 34, "WARNING": 60 if strained else 8})
            typical = {"ERROR": 1500, "WARNING": 950}.get(level, 330) * (1.8 if strained else 1)
            response = min(5000, round(typical * dice.lognormvariate(0, 0.45)))
            negative = not failed and self.chance(0.05)
            cpu = dice.gauss(22 + 1.4 * _HOURLY_LOAD[moment.hour] + _CLIENTS[client][1] + 40 * strained, 7)
            event, message = _EVENTS[level]
            text = (
                f"{moment} [{self.spelt(level)}] careplus.support.{_CATEGORIES[ticket.category][2]}"
                f" - TicketID={ticket.id} SessionID=s-{ticket.id[3:]}\n"
                f"IP={address} | ResponseTime={-response if negative else response}ms"
                f" | CPU={min(99.9, max(2, cpu)):.2f}% | EventType={event} | Error={str(failed).lower()}\n"
                f'UserAgent="{client}"\n'
                f'Message="{_STACK_TRACE if failed and strained and step == 0 else message}"\n'
                f'Debug="step {step + 1} → {"retry" if failed else "done"}"\n'
                "TraceID=None\n"
            )
            if not failed and self.chance(0.003):  # The server died while it wrote the second line.
                found.append((moment, text[: text.index(" | CPU=")] + "\n", True))
            else:
                found.append((moment, text, negative))
        return found


def _write_tickets(month: _Month, tickets: list[_Ticket], database: Path) -> Counts:
    rows = [row for row in map(month.ticket_row, tickets) for _ in range(1 + month.chance(0.08))]
    duplicates = len(rows) - len(tickets)
    keyless = [[None, *month.ticket_row(ticket)[1:]] for ticket in tickets[150::300]]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute(f"CREATE TABLE support_tickets ({', '.join(f'{name} TEXT' for name in _TICKET_COLUMNS)})")
        marks = ", ".join("?" * len(_TICKET_COLUMNS))
        connection.executemany(f"INSERT INTO support_tickets VALUES ({marks})", rows + keyless)
    return Counts(len(rows) + len(keyless), len(tickets), duplicates, len(keyless))


def _write_logs(month: _Month, tickets: list[_Ticket], folder: Path) -> Counts:
    entries = sorted(entry for ticket in tickets for entry in month.entries(ticket))
    by_day: dict[date, list[str]] = defaultdict(list)
    duplicates = 0
    for moment, text, bad in entries:
        repeats = not bad and month.chance(0.08)
        duplicates += repeats
        by_day[moment.date()] += [text] * (1 + repeats)
    for day, texts in by_day.items():
        (folder / f"support_logs_{day}.log").write_bytes("---\n".join(texts).encode())
    rejected = sum(bad for _, _, bad in entries)
    return Counts(len(entries) + duplicates, len(entries) - rejected, duplicates, rejected)
