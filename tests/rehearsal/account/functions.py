"""Lambda: each function runs from its bundle in a process of its own, which stays warm between events."""

import json
import select
import subprocess
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from tests.rehearsal.account import REGION, arn
from tests.support.places import TOOLS

PYTHON = TOOLS / "lambda-python" / "bin"
RUNTIME = Path(__file__).with_name("runtime.py")
UNZIPPED_LIMIT = 250 * 2**20


@dataclass(frozen=True)
class Invocation:
    function: str
    at: float
    cold: bool
    cpu_seconds: float
    megabytes: float
    result: object = None
    error: str | None = None
    log: str = field(default="", repr=False)


class Function:
    def __init__(self, account, name, properties):
        self.account, self.name, self.properties = account, name, properties
        self.arn, self.timeout = arn("lambda", f"function:{name}"), properties.get("Timeout", 3)
        self.memory = properties.get("MemorySize", 128)
        self.role = account.iam.assumed_by("lambda", properties["Role"])
        self.bundle = account.assets[properties["Code"]["S3Bucket"], properties["Code"]["S3Key"]]
        self._process, self._log = None, account.scratch / f"{name}.log"
        if len(json.dumps(self._variables())) > 4096:
            raise ValueError(f"The environment of {name} is over 4 KB.")

    def launch(self):
        """The command and its environment. -I and -S leave it nothing to import but the bundle, and -B makes that
        as read-only as it is in Lambda."""
        environment = self.account.environment(self.role) | self._variables()
        environment |= {
            "LAMBDA_TASK_ROOT": str(self.bundle),
            "_HANDLER": self.properties["Handler"],
            "AWS_REGION": REGION,
            "AWS_LAMBDA_FUNCTION_NAME": self.name,
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(self.memory),
            "TZ": ":UTC",
        }
        return [PYTHON / self.properties["Runtime"], "-I", "-S", "-B", RUNTIME], environment

    def request(self, event):
        context = {
            "function_name": self.name,
            "invoked_function_arn": self.arn,
            "memory_limit_in_mb": str(self.memory),
            "aws_request_id": str(uuid.uuid4()),
            "log_group_name": self._log_group(),
            "log_stream_name": "stream",
        }
        request = {"event": event, "context": context, "timeout": self.timeout, "ahead": self.account.timeline.ahead}
        return json.dumps(request) + "\n"

    def invoke(self, event):
        stream = arn("logs", f"log-group:{self._log_group()}:log-stream:stream")
        self.account.iam.require(self.role, ["logs:CreateLogStream", "logs:PutLogEvents"], stream)
        cold, began = self._process is None, self.account.timeline.now()
        self._log.write_text("")
        if cold:
            command, environment = self.launch()
            with self._log.open("a") as log:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
                self._process = subprocess.Popen(command, env=environment, cwd=self.bundle, text=True, **pipes)
        self._process.stdin.write(self.request(event))
        self._process.stdin.flush()
        in_time = select.select([self._process.stdout], [], [], self.timeout)[0]
        line = self._process.stdout.readline() if in_time else ""
        reply = json.loads(line) if line else {"error": "It died or timed out.", "cpu_seconds": 0, "megabytes": 0}
        if reply["megabytes"] > self.memory:
            reply["error"] = f"It used {reply['megabytes']:.0f} MB of {self.memory}."
        if not line:
            self.stop()
        if "error" in reply:
            self.account.troubles.append(f"{self.name} failed: {reply['error']}")
        self.account.invocations.append(Invocation(self.name, began, cold, **reply, log=self._log.read_text()))
        return self.account.invocations[-1]

    def stop(self):
        if self._process:
            with self._process:
                self._process.kill()
        self._process = None

    def _variables(self):
        return self.properties.get("Environment", {}).get("Variables", {})

    def _log_group(self):
        return self.properties.get("LoggingConfig", {}).get("LogGroup", f"/aws/lambda/{self.name}")
