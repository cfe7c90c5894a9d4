import json
from collections import defaultdict
from types import SimpleNamespace

import pytest

from lambdas import environment
from tests.support.deployment import deploy


@pytest.fixture
def deployed(s3_lake, monkeypatch):
    """`deployed(toml)` gives the deployment that the handlers see, and what they send and publish."""

    def make(toml=""):
        here, sent, alerts = deploy(s3_lake, toml), defaultdict(list), []

        def send_message_batch(QueueUrl, Entries):
            assert 1 <= len(Entries) <= 10
            sent[QueueUrl] += [json.loads(entry["MessageBody"]) for entry in Entries]
            return {}

        here._clients["sqs"] = SimpleNamespace(send_message_batch=send_message_batch)
        here._clients["sns"] = SimpleNamespace(publish=lambda **message: alerts.append(message))
        for queue in ("parse", "trigger", "sweep", "load", "export"):
            monkeypatch.setenv(f"CAREPLUS_{queue.upper()}_QUEUE", queue)
        for name in ("CAREPLUS_LAKE", "CAREPLUS_ALERT_TOPIC", "CAREPLUS_COPY_ROLE", "AWS_REGION"):
            monkeypatch.setenv(name, "us-east-1")
        monkeypatch.setattr(environment, "shipped", str)
        monkeypatch.setattr(environment, "Deployment", lambda *_: here)
        environment.deployment.cache_clear()
        return here, sent, alerts

    yield make
    environment.deployment.cache_clear()
