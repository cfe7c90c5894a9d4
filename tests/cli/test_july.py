"""The real dump in real MySQL and the 31 real log files give every known answer."""

import csv
import io
import json

import pytest

from tests.support.fixtures import run_careplus


@pytest.fixture(scope="module")
def home(tmp_path_factory, july, july_url):
    home = tmp_path_factory.mktemp("july")
    (home / ".env").write_text(f"CAREPLUS_LOGS_DIR={july / 'logs'}\nCAREPLUS_TICKETS_URL={july_url}\n")
    run_careplus(home, "run")
    return home


def query(home, sql):
    _, *rows = csv.reader(io.StringIO(run_careplus(home, "query", sql, "--format", "csv").stdout))
    return rows


def counts(home, table, column):
    return {key: int(count) for key, count in query(home, f"SELECT {column}, COUNT(*) FROM {table} GROUP BY 1")}


def accounting(home):
    datasets = json.loads(run_careplus(home, "status", "--json").stdout)["datasets"]
    return {
        name: [it[count] for count in ("read", "loaded", "duplicates", "rejected")] for name, it in datasets.items()
    }


def test_every_record_is_accounted_for(home):
    assert accounting(home) == {"support_logs": [2650, 2245, 227, 178], "support_tickets": [810, 746, 64, 0]}
    assert counts(home, "rejects", "action || ' ' || column_name") == {
        "reject response_time": 178,
        "null num_interactions": 139,
    }


def test_the_logs_give_the_right_answers(home):
    assert counts(home, "support_logs", "log_level") == {"INFO": 1107, "DEBUG": 890, "WARNING": 206, "ERROR": 42}
    rows = query(
        home, "SELECT split_part(user_agent, '/', 1), COUNT(*), ROUND(AVG(cpu), 5) FROM support_logs GROUP BY 1"
    )
    assert {agent: int(count) for agent, count, _ in rows} == {
        "Mozilla": 460,
        "curl": 457,
        "PostmanRuntime": 446,
        "Mobile-Safari": 444,
        "Python-urllib": 438,
    }
    assert {("Mozilla", "52.35137"), ("Mobile-Safari", "47.85473")} <= {(agent, cpu) for agent, _, cpu in rows}
    orphans = "SELECT COUNT(*) FROM support_logs WHERE ticket_id NOT IN (SELECT ticket_id FROM support_tickets)"
    assert query(home, orphans) == [["0"]]


def test_the_tickets_give_the_right_answers(home):
    assert counts(home, "support_tickets", "status") == {"Resolved": 610, "Open": 106, "Escalated": 30}
    assert counts(home, "support_tickets", "channel") == {"Email": 205, "Web Form": 192, "Chat": 183, "Phone": 166}
    assert counts(home, "support_tickets", "priority") == {"Medium": 372, "Low": 215, "High": 159}
    minutes = "CASE WHEN status = 'Resolved' THEN date_diff('minute', created_at, resolved_at) END"
    figures = f"COUNT(*) - COUNT(num_interactions), ROUND(AVG(num_interactions), 5), ROUND(AVG({minutes}), 3)"
    assert query(home, f"SELECT {figures}, MEDIAN({minutes}) FROM support_tickets") == [
        ["139", "4.61614", "1066.657", "1085.5"]
    ]


def test_running_twice_changes_nothing(home):
    def written():
        paths = (path for path in (home / "lake").rglob("*") if path.is_file() and "control" not in path.parts)
        return {path: path.stat().st_mtime_ns for path in paths}

    before = written()
    assert "up to date" in run_careplus(home, "run").stdout
    assert written() == before


def test_a_stricter_rule_rejects_139_tickets_and_a_replay_without_it_recovers_them(home):
    (home / "careplus.toml").write_text('datasets.support_tickets.columns.num_interactions.actions.range = "reject"')
    run_careplus(home, "run")
    assert accounting(home)["support_tickets"] == [810, 607, 64, 139]
    (home / "careplus.toml").unlink()
    run_careplus(home, "replay")
    assert query(home, "SELECT COUNT(*), COUNT(DISTINCT ticket_id) FROM support_tickets") == [["746", "746"]]
    assert counts(home, "rejects WHERE dataset = 'support_tickets'", "action") == {"null": 139}
