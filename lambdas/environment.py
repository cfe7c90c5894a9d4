"""The deployment that a Lambda belongs to, its queues, and the ways in which it reports."""

import json
import os
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

from careplus.aws.deployment import Deployment, shipped
from careplus.aws.names import METRICS
from careplus.exceptions import CarePlusError

_SQS_BATCH = 10
# SNS takes 256 KB, and a character may be four bytes.
_ALERT_CHARACTERS = 60_000


@cache
def deployment() -> Deployment:
    return Deployment(os.environ["CAREPLUS_LAKE"], os.environ["AWS_REGION"], shipped("careplus.toml"))


def seconds_left(context: Any) -> float:
    return float(context.get_remaining_time_in_millis()) / 1000


def send(queue: str, messages: Sequence[dict[str, Any]]) -> None:
    for start in range(0, len(messages), _SQS_BATCH):
        batch = enumerate(messages[start : start + _SQS_BATCH])
        entries = [{"Id": str(index), "MessageBody": json.dumps(message)} for index, message in batch]
        url = os.environ[f"CAREPLUS_{queue.upper()}_QUEUE"]
        if failed := deployment().client("sqs").send_message_batch(QueueUrl=url, Entries=entries).get("Failed"):
            raise CarePlusError(f"{url} refused a message ({failed[0]['Code']}). The next sweep sends it again.")


def nudge(queue: str) -> None:
    """Have a function look at the ledger."""
    send(queue, [{}])


def alert(subject: str, causes: Sequence[str]) -> None:
    text = "\n\n".join(causes)
    if len(text) > _ALERT_CHARACTERS:
        text = f"{text[:_ALERT_CHARACTERS]}\n\nFor the rest, run: careplus status"
    topic, heading = os.environ["CAREPLUS_ALERT_TOPIC"], f"{deployment().names.base}: {subject}"
    deployment().client("sns").publish(TopicArn=topic, Subject=heading[:99], Message=text)


def measure(name: str, value: float, dataset: str | None = None) -> None:
    """CloudWatch makes a metric of this log line (the embedded metric format), with no request and no grant."""
    dimensions = {"Stage": deployment().names.stage} | ({"Dataset": dataset} if dataset else {})
    metric = {"Namespace": METRICS, "Dimensions": [list(dimensions)], "Metrics": [{"Name": name}]}
    header = {"Timestamp": int(time.time() * 1000), "CloudWatchMetrics": [metric]}
    print(json.dumps({"_aws": header, name: value, **dimensions}))
