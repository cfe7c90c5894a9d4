"""`careplus dashboard` on a year of ten million events. It reads only the warehouse, so the rows are made there."""

from pathlib import Path
from statistics import median

import duckdb

from benchmarks.harness import CAREPLUS, Contender, race
from careplus.lake.layout import WAREHOUSE
from careplus.pipeline.stages import Stages
from careplus.settings import load_settings
from careplus.warehouse.duckdb import database
from tests.support.browser import Reader, chromium

_EVENTS = """
INSERT INTO support_logs_versions BY NAME
SELECT
    "timestamp", "timestamp"::DATE AS event_date, event_date AS source_day, event_date + 1 AS source_modified,
    'support_logs_' || event_date || '.log' AS source_file,
    ['INFO', 'INFO', 'DEBUG', 'WARNING', 'ERROR'][1 + (hash(8 * i + 1) % 5)::INT] AS log_level,
    log_level = 'ERROR' AS error,
    'TCK' || (i * $tickets // $events + hash(8 * i + 2) % ($tickets // 200)) AS ticket_id,
    'Client/' || hash(8 * i + 3) % $user_agents AS user_agent,
    (hash(8 * i + 4) % 2000) * (hash(8 * i + 5) % 100) // 50 AS response_time,
    hash(8 * i + 6) % 10000 / 100 AS cpu,
    'Event ' || i AS message
FROM (SELECT i, TIMESTAMP '2025-01-01' + to_seconds(i * 31536000 // $events) AS "timestamp" FROM range($events) t(i))
"""
_TICKETS = """
INSERT INTO support_tickets_versions BY NAME
SELECT
    created_at, created_at::DATE AS event_date, event_date AS source_day, event_date + 9 AS source_modified,
    'support_tickets_' || event_date || '.csv' AS source_file,
    'TCK' || i AS ticket_id,
    CASE hash(8 * i + 1) % 20 WHEN 0 THEN 'Open' WHEN 1 THEN 'Escalated' ELSE 'Resolved' END AS status,
    CASE WHEN status <> 'Open' THEN created_at + to_minutes((hash(8 * i + 2) % 2160)::INT) END AS resolved_at,
    'Agent ' || hash(8 * i + 3) % $agents AS agent,
    ['Low', 'Medium', 'High'][1 + (hash(8 * i + 4) % 3)::INT] AS priority,
    'Category ' || hash(8 * i + 5) % 12 AS issue_category,
    ['Chat', 'Email', 'Phone', 'Web Form'][1 + (hash(8 * i + 6) % 4)::INT] AS channel,
    1 + hash(8 * i + 7) % 8 AS num_interactions
FROM (SELECT i, TIMESTAMP '2025-01-01' + to_seconds(i * 31536000 // $tickets) AS created_at FROM range($tickets) t(i))
"""
_CHANGES = {
    "Choosing an agent": ["is.agent=Agent 1", "is.agent=Agent 2"],
    "Choosing a priority, and all again": ["is.priority=Low", ""],
    "Choosing dates": ["from=2025-02-01&to=2025-11-30", "from=2025-07-01&to=2025-12-31"],
}
# The milliseconds until what is on screen has been painted, and until every chart has been drawn.
_REFILTER = """async (address) => {
    const began = performance.now();
    history.pushState(null, "", `#${address}`);
    dispatchEvent(new HashChangeEvent("hashchange"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const painted = performance.now();
    while (document.querySelector("main").ariaBusy === "true") await new Promise((done) => setTimeout(done));
    return [painted - began, performance.now() - began];
}"""
_OPENING = "['figures', 'open'].map((mark) => performance.getEntriesByName(mark)[0].startTime)"
_LAKES = {
    "1M events, 100k tickets": (1_000_000, 100_000, 50, 40),
    "10M events, 100k tickets": (10_000_000, 100_000, 50, 40),
    "10M events, 1M tickets": (10_000_000, 1_000_000, 50, 40),
    "the same, 1M user agents, 100k agents": (10_000_000, 1_000_000, 1_000_000, 100_000),
}


def fill(home: Path, events: int, tickets: int, user_agents: int, agents: int) -> None:
    home.mkdir()
    settings = load_settings(home)
    database.load(Stages(settings.lake), settings.config)
    with duckdb.connect(settings.lake.url(WAREHOUSE)) as warehouse:
        warehouse.execute(_EVENTS, {"events": events, "tickets": tickets, "user_agents": user_agents})
        warehouse.execute(_TICKETS, {"tickets": tickets, "agents": agents})


def run(scratch: Path) -> None:
    homes = {name: scratch / str(number) for number, name in enumerate(_LAKES)}
    for name, home in homes.items():
        fill(home, *_LAKES[name])
    contenders = [Contender(name, [CAREPLUS, "--home", home, "dashboard"], cwd=home) for name, home in homes.items()]
    race("A year's dashboard", contenders)
    for name, home in homes.items():
        print(f"{name}: a page of {(home / 'dashboard.html').stat().st_size / 1e6:.1f} MB")
    time_in_browser(homes["10M events, 100k tickets"] / "dashboard.html")


def time_in_browser(path: Path) -> None:
    with chromium() as browser:
        openings = []
        for _ in range(5):
            with Reader(browser, path).page as page:
                openings.append(page.evaluate(_OPENING))
        painted, whole = zip(*openings, strict=True)
        print(f"Opening 100k tickets: figures in {median(painted):.0f} ms, and all drawn in {median(whole):.0f} ms")
        page = Reader(browser, path).page
        for name, addresses in _CHANGES.items():
            painted, whole = zip(*(page.evaluate(_REFILTER, address) for address in addresses * 5), strict=True)
            print(f"{name}: painted in {median(painted):.0f} ms, and all drawn in {median(whole):.0f} ms")
