"""Lambda's runtime: load the handler from the bundle, then answer one JSON line for each that comes in.

It runs on a bare Python, so it imports only the standard library.
"""

import json
import os
import resource
import sys
import time
import traceback
from datetime import datetime, timedelta
from importlib import import_module
from types import SimpleNamespace

# The account's clock jumps over waits, and the product asks only careplus.clock for the time.
ahead = 0.0


class AccountTime(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(seconds=ahead)


def invoke(request):
    module, _, name = os.environ["_HANDLER"].rpartition(".")
    import_module("careplus.clock").datetime = AccountTime
    deadline = time.monotonic() + request["timeout"]
    context = SimpleNamespace(
        **request["context"], get_remaining_time_in_millis=lambda: int((deadline - time.monotonic()) * 1000)
    )
    return getattr(import_module(module), name)(request["event"], context)


def peak_megabytes():
    """getrusage would count the peak of the process that started us."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) / 1024 for line in status if line.startswith("VmHWM"))


if __name__ == "__main__":
    sys.path.insert(0, os.environ["LAMBDA_TASK_ROOT"])
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    used = 0.0
    for line in sys.stdin:
        request = json.loads(line)
        ahead = request["ahead"]
        try:
            reply = {"result": json.loads(json.dumps(invoke(request)))}
        except Exception:
            reply = {"error": traceback.format_exc()}
            print(reply["error"], file=sys.stderr)
        sys.stdout.flush()
        before, used = used, time.process_time()
        print(json.dumps(reply | {"cpu_seconds": used - before, "megabytes": peak_megabytes()}), file=replies)
