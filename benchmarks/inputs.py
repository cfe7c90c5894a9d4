"""Seeded dirty inputs of any size."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

_LEVELS = ["INFO"] * 37 + ["DEBUG"] * 31 + ["INF0"] * 11 + ["DEBG"] * 10 + ["WARNING"] * 7 + ["warnING", "ERROR"] * 2
_CLIENTS = ["Mozilla/5.0 (X11; Linux x86_64)", "okhttp/4.12.0", "curl/8.5.0", "Mobile-Safari/605.1.15", "Go-http/2.0"]
_SERVICES = ["TicketService", "Auth", "PaymentsGateway", "Search"]
_EVENTS = ["ticket_update", "sign_in", "payment", "attachment_upload"]
_WORDS = ["event for", "retrying the call for", "reçu attached to", "timed out on", "closed"]
TICKET_COLUMNS = (
    "ticket_id,created_at,resolved_at,agent,priority,num_interactions,IssUeCat,channel,status,agent_feedback"
)


def write_logs(path: Path, entries: int, *, malformed: float = 0, newline: str = "\n", seed: int = 7) -> Path:
    """One day. Some entries repeat the one before, and some one from long before."""
    rng, earlier, text = random.Random(seed), [], ""
    pick, chance = rng.choice, rng.random
    with path.open("w", encoding="utf-8", newline=newline) as file:
        for number in range(entries):
            roll = chance()
            if earlier and roll < 0.01:
                text = pick(earlier)
            elif not text or roll >= 0.08:
                second, ticket, level = number * 86_400 // entries, f"TCK{number // 3:07}", pick(_LEVELS)
                response = int(40 + chance() * 1800) * (-1 if chance() < 0.07 else 1)
                failed = str(level == "ERROR").lower()
                text = (
                    f"2025-07-01 {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02} [{level}] "
                    f"careplus.support.{pick(_SERVICES)} - TicketID={ticket} SessionID=sess_{ticket}\n"
                    f"IP={'.'.join(map(str, rng.randbytes(4)))} | ResponseTime={response}ms | "
                    f"CPU={5 + chance() * 90:.2f}% | EventType={pick(_EVENTS)} | Error={failed}\n"
                    f'UserAgent="{pick(_CLIENTS)}"\nMessage="{pick(_WORDS)} {ticket}"\n'
                    f'Debug="\u2713 recorded for monitoring"\nTraceID=None\n---\n'
                )
                if number % 97 == 0:
                    earlier.append(text)
            file.write(_damage(text, rng) if malformed and chance() < malformed else text)
    return path


def _damage(text: str, rng: random.Random) -> str:
    kind = rng.randrange(3)
    if kind == 0:
        return text[: rng.randrange(20, text.index("Debug="))] + "\n---\n"
    return text.replace("UserAgent=", "UA ") if kind == 1 else text.replace("ms |", "?ms |")


def ticket_rows(count: int, days: int = 1, seed: int = 7) -> Iterator[list[str]]:
    rng, first = random.Random(seed), datetime(2025, 7, 1)
    pick, row = rng.choice, []
    for number in range(count):
        if not row or rng.random() >= 0.08:
            created = first + timedelta(minutes=number * days * 1440 // count)
            status = pick(["Resolved"] * 16 + ["Open"] * 3 + ["Escalated"])
            row = [
                f"TCK{number:08}",
                created.isoformat(" ", "minutes"),
                ""
                if status == "Open"
                else (created + timedelta(minutes=rng.randrange(5, 2200))).isoformat(" ", "minutes"),
                f"Agent {rng.randrange(40):02}",
                pick(["Low", "Lw", "Medium", "Medium", "Medum", "High", "Hgh"]),
                "-999999" if rng.random() < 0.19 else str(rng.randrange(1, 9)),
                pick(["Payment Failure", "Account Locked", "Bug Report", "Login Issue", "Feature Request"]),
                pick(["Email", "Web Form", "Chat", "Phone"]),
                status,
                "",
            ]
        yield row


def write_tickets(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{TICKET_COLUMNS}\n")
        file.writelines(f"{','.join(row)}\n" for row in ticket_rows(count))
    return path


def tickets_table(rows: int) -> str:
    """SQL for a year of tickets, all in text columns. They are stored in no order of day, which is the harder case."""
    return f"""
CREATE DATABASE bench; USE bench;
CREATE TABLE support_tickets (
    ticket_id TEXT, created_at TEXT, resolved_at TEXT, agent TEXT, priority TEXT,
    num_interactions TEXT, IssUeCat TEXT, channel TEXT, status TEXT, agent_feedback TEXT
);
SET cte_max_recursion_depth = {rows};
INSERT INTO support_tickets
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
SELECT
    CONCAT('TCK', LPAD(n, 8, '0')), DATE_FORMAT(created, '%Y-%m-%d %H:%i'),
    IF(n % 7, DATE_FORMAT(created + INTERVAL n % 2000 MINUTE, '%Y-%m-%d %H:%i'), NULL),
    CONCAT('Agent ', n % 40), ELT(1 + n % 6, 'Low', 'Medium', 'High', 'Lw', 'Medum', 'Hgh'),
    IF(n % 5, n % 9, -999999), ELT(1 + n % 3, 'Payment Failure', 'Bug Report', 'Account Locked'),
    ELT(1 + n % 4, 'Chat', 'Email', 'Phone', 'Web Form'), IF(n % 7, 'Resolved', 'Open'),
    IF(n % 50, '', 'Slow, but "fine"')
FROM (SELECT n, TIMESTAMP '2025-01-01 00:00:00' + INTERVAL CRC32(n) % 525600 MINUTE AS created FROM numbers) AS timed;
"""


def typed_tickets_table(rows: int, feedback_lines: int = 0) -> str:
    """SQL for a year of tickets as a helpdesk stores them: typed, and in order of time.

    A ticket's feedback has up to `feedback_lines` lines of about 100 bytes, with commas and quotes.
    """
    line = """CONCAT('Hello, the order ', n, ' did not arrive.\\nThey said "soon" ', MD5(n), ' ')"""
    return f"""
CREATE DATABASE bench; USE bench;
CREATE TABLE support_tickets (
    ticket_id INT PRIMARY KEY, created_at DATETIME, resolved_at DATETIME, agent VARCHAR(50),
    priority ENUM('Low', 'Medium', 'High'), num_interactions INT, issue_category VARCHAR(50), channel VARCHAR(20),
    status VARCHAR(20), agent_feedback TEXT, updated_at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP
);
SET cte_max_recursion_depth = {rows};
INSERT INTO support_tickets
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
SELECT
    n, created, IF(n % 7, created + INTERVAL n % 2000 MINUTE, NULL), CONCAT('Agent ', n % 40), 1 + n % 3, n % 9,
    ELT(1 + n % 3, 'Payment Failure', 'Bug Report', 'Account Locked'),
    ELT(1 + n % 4, 'Chat', 'Email', 'Phone', 'Web Form'), IF(n % 7, 'Resolved', 'Open'),
    NULLIF(REPEAT({line}, n % {feedback_lines + 1}), ''), created
FROM (
    SELECT n, TIMESTAMP '2025-01-01 00:00:00' + INTERVAL n * 31500000 DIV {rows} SECOND AS created FROM numbers
) AS timed;
"""
