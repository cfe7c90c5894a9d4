import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from careplus.operations import webhook
from careplus.pipeline.notices.notice import Notice

FLAG = Notice("orders", "new_value", "state has the new value 'a record's text'", "state", detail="a record's text")


@pytest.fixture
def chat(site):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.may_answer.wait()
            if server.status == 200:
                server.posts.append(body)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.may_answer = [], 200, Event()
        server.may_answer.set()
        Thread(target=server.serve_forever, args=[0.01]).start()
        site.values["CAREPLUS_WEBHOOK_URL"] = f"http://127.0.0.1:{server.server_port}/the-secret"
        yield server
        server.may_answer.set()
        server.shutdown()


def test_a_notice_is_told_once_and_again_only_if_it_comes_back(site, chat):
    for open_notices in ([FLAG], [FLAG], [], [FLAG]):
        webhook.announce(site.settings, {"run": open_notices})
    assert len(chat.posts) == 2
    [card] = chat.posts[0]["attachments"]
    for form in (chat.posts[0]["text"], json.dumps(card["content"])):
        assert "orders: state has a value that it never had." in form
        assert "record" not in form


def test_a_files_name_cannot_become_a_mention(site, chat):
    webhook.announce(site.settings, {"run": [Notice("orders", "failed_file", "", "<!channel>.csv")]})
    assert "&lt;!channel&gt;.csv" in chat.posts[0]["text"]


@pytest.mark.parametrize("trouble", ["HTTP 500", "no answer"])
def test_a_webhook_that_is_down_is_told_by_the_next_run(site, chat, trouble, capsys, monkeypatch):
    chat.status = 500
    with monkeypatch.context() as patch:
        if trouble == "no answer":
            patch.setattr(webhook, "_SECONDS", 0.2)
            chat.may_answer.clear()
        webhook.announce(site.settings, {"run": [FLAG]})
    warning = capsys.readouterr().err
    assert "the webhook was not told" in warning
    assert "the-secret" not in warning

    chat.status = 200
    chat.may_answer.set()
    before = len(chat.posts)
    webhook.announce(site.settings, {"run": [FLAG]})
    assert len(chat.posts) > before


def test_a_run_tells_of_a_failed_file_once(site, logs, chat, careplus):
    (logs / "support_logs_2025-07-01.log").write_text("ann@example.com wrote no log.\n")
    site.write_env()
    for _ in range(2):
        careplus("run", expect=1)
    [post] = chat.posts
    assert "the file support_logs_2025-07-01.log has failed" in post["text"]
    assert "ann@" not in json.dumps(post)


def test_a_source_that_an_ingest_saw_fail_is_told_of_again_after_a_run_saw_it_recover(site, logs, chat, careplus):
    site.write_env()
    for command in ("ingest", "run"):
        logs.rmdir()
        careplus(command, expect=1)
        logs.mkdir()
        careplus("run")
    assert ["its source was not ingested" in post["text"] for post in chat.posts] == [True, True]


@pytest.mark.parametrize("command", ["run", "ingest"])
def test_a_wrong_call_is_no_alarm(site, logs, chat, careplus, command):
    site.write_env()
    assert "Give --through" in careplus(command, "--from", "today", expect=2).stderr
    assert chat.posts == []
