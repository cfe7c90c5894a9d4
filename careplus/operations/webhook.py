"""Telling a chat channel of new notices, where no SNS topic can. It sends no record's text."""

import html
import json
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Thread
from typing import Any

from filelock import FileLock

from careplus.pipeline.notices.notice import Notice
from careplus.settings import Settings
from careplus.text import printable

VARIABLE = "CAREPLUS_WEBHOOK_URL"
_SECONDS = 10
_MAX_LINES = 20


def source_scope(dataset: str) -> str:
    """A run and an ingest share it, so that either can see a source's notice end."""
    return f"ingest {dataset}"


def announce(settings: Settings, by_scope: Mapping[str, Sequence[Notice]]) -> None:
    """Takes all the open notices of some scopes. Each is told once, and again only if it ends and comes back.

    It never raises. What could not be sent is sent by the next run.
    """
    url = settings.get(VARIABLE)
    if not url:
        return
    path = settings.state_dir / "told.json"
    try:
        if not re.match(r"https?://[^\s/\[]", url):
            raise OSError("its address should start with https://")
        with FileLock(path.with_suffix(".lock"), timeout=2 * _SECONDS):
            told: dict[str, list[str]] = {}
            with suppress(FileNotFoundError, ValueError):
                told = json.loads(path.read_bytes())
            known = {notice_id for ids in told.values() for notice_id in ids}
            if new := [notice for notices in by_scope.values() for notice in notices if notice.id not in known]:
                _post(url, _payload(url, _text(settings, new)))
            told |= {scope: [notice.id for notice in notices] for scope, notices in by_scope.items()}
            path.write_text(json.dumps(told))
    except OSError as error:
        print(f"Warning: the webhook was not told: {error}. Check {VARIABLE}.", file=sys.stderr)


def _text(settings: Settings, notices: Sequence[Notice]) -> str:
    lines = list(dict.fromkeys(printable(notice.outline)[:400] for notice in notices))
    more = [f"And {len(lines) - _MAX_LINES} more."] if len(lines) > _MAX_LINES else []
    heading = f"CarePlus ({printable(settings.home.name)}) needs attention."
    return "\n".join([heading, *lines[:_MAX_LINES], *more, "For the causes and fixes, run: careplus status"])


def _payload(url: str, text: str) -> dict[str, Any]:
    """Slack reads `text`, and a Teams workflow the card. In neither can a file's name become a link or a mention."""
    for_slack = {"text": html.escape(text, quote=False), "mrkdwn": False}
    if url.startswith(("https://hooks.slack.com/", "https://hooks.slack-gov.com/")):
        return for_slack
    lines = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in text.splitlines()]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return for_slack | {"type": "message", "attachments": [attachment]}


def _post(url: str, payload: dict[str, Any]) -> None:
    """Raises OSError, whose text never has the address: that is the webhook's only secret."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    outcome = [f"it gave no answer in {_SECONDS} seconds"]

    def send() -> None:
        try:
            request = Request(url, json.dumps(payload).encode(), {"Content-Type": "application/json"})
            urlopen(request, timeout=_SECONDS).close()
            outcome[0] = ""
        except HTTPError as error:
            outcome[0] = f"it answered with HTTP {error.code}"
        except (OSError, ValueError, HTTPException):
            outcome[0] = "it cannot be reached"

    # A timeout is for each read, so a server that answers a byte at a time could otherwise hold the run.
    sender = Thread(target=send, daemon=True)
    sender.start()
    sender.join(_SECONDS)
    if outcome[0]:
        raise OSError(outcome[0])
