"""Lambda's SQS event source. The queues are moto's, and so are their delays, visibility and dead letters."""

from moto.sqs.models import sqs_backends

from tests.rehearsal.account import ACCOUNT, REGION


def queue_named(name):
    return sqs_backends[ACCOUNT][REGION].get_queue(name)


def waiting(name):
    """Every message, also those delayed or in flight, which SQS's API would not show."""
    return list(queue_named(name)._messages)


class EventSource:
    def __init__(self, account, properties):
        self.account, self.properties, self.source = account, properties, properties["EventSourceArn"]
        self.queue, self.function_name = self.source.rpartition(":")[2], properties["FunctionName"].rpartition(":")[2]
        self.url = account.client("sqs").get_queue_url(QueueName=self.queue)["QueueUrl"]
        self.window = properties.get("MaximumBatchingWindowInSeconds", 0)
        self.size = properties.get("BatchSize", 10)
        function = account.functions[self.function_name]
        account.iam.require(
            function.role, ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"], self.source
        )
        if queue_named(self.queue).visibility_timeout < function.timeout:
            raise ValueError(f"The visibility timeout of {self.queue} is below its function's timeout.")
        if self.size > 10 and not self.window:
            raise ValueError(f"A batch of more than 10 from {self.queue} needs a batching window.")

    def next_due(self):
        times = sorted(max(m.sent_timestamp, m.visible_at, m.delayed_until) / 1000 for m in waiting(self.queue))
        return min([times[0] + self.window, *times[self.size - 1 : self.size]]) + 0.01 if times else None

    def run_next(self):
        self.account.timeline.jump_to(self.next_due())
        sqs, messages = self.account.client("sqs"), []
        while room := min(10, self.size - len(messages)):
            answer = sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=room, AttributeNames=["All"])
            if not answer.get("Messages"):
                break
            messages += answer["Messages"]
        if messages:
            outcome = self.account.functions[self.function_name].invoke(self.event(messages))
            for message in self._handled(messages, outcome):
                sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])

    def event(self, messages):
        common = {"eventSource": "aws:sqs", "eventSourceARN": self.source, "awsRegion": REGION, "messageAttributes": {}}
        fields = {
            "messageId": "MessageId",
            "receiptHandle": "ReceiptHandle",
            "body": "Body",
            "attributes": "Attributes",
        }
        return {"Records": [common | {ours: item[its] for ours, its in fields.items()} for item in messages]}

    def _handled(self, messages, outcome):
        if outcome.error:
            return []
        if "ReportBatchItemFailures" not in self.properties.get("FunctionResponseTypes", []):
            return messages
        failed = {item["itemIdentifier"] for item in (outcome.result or {}).get("batchItemFailures") or []}
        known = failed <= {message["MessageId"] for message in messages}
        return [message for message in messages if known and message["MessageId"] not in failed]
