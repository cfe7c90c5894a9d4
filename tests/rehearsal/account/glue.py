"""Glue's jobs, crawlers and workflows. moto would report them done without running anything, and knows no limits."""

import uuid
from collections import Counter

from tests.rehearsal.account.spark import Spark
from tests.support.loopback import refusal

BOOT_SECONDS = 45
CRAWL_SECONDS = 60
# A run keeps its slot for a moment after it has ended.
SLOT_SECONDS = 10


class Glue:
    """`history` lists (name, state) as jobs and crawlers end. A name in `doomed` fails that many times."""

    def __init__(self, account):
        self.account, self.timeline, self.spark = account, account.timeline, Spark(account)
        self.jobs, self.crawlers, self.workflows, self.triggers = {}, {}, {}, {}
        self.runs, self.workflow_runs, self.crawls, self.history = [], [], [], []
        self.doomed, self._slots, self._crawling = Counter(), Counter(), set()

    def start_job_run(self, call):
        given = call.parameters
        return {"JobRunId": self._start_job(given["JobName"], given)["Id"]}

    def get_job_runs(self, call):
        name = _found(self.jobs, call.parameters["JobName"])["Name"]
        runs = [run for run in reversed(self.runs) if run["JobName"] == name]
        return {"JobRuns": runs[: call.parameters.get("MaxResults", 200)]}

    def start_workflow_run(self, call):
        name = call.parameters["Name"]
        limit = _found(self.workflows, name).get("MaxConcurrentRuns")
        if limit and sum((run["Name"], run["Status"]) == (name, "RUNNING") for run in self.workflow_runs) >= limit:
            raise refusal("ConcurrentRunsExceededException", f"Concurrent runs exceeded for {name}")
        run = {"Name": name, "WorkflowRunId": f"wr_{uuid.uuid4().hex}", "Status": "RUNNING"}
        self.workflow_runs.append(run | {"WorkflowRunProperties": call.parameters.get("RunProperties", {})})
        WorkflowRun(self, self.workflow_runs[-1]).start()
        return {"RunId": run["WorkflowRunId"]}

    def get_workflow_runs(self, call):
        name = _found(self.workflows, call.parameters["Name"])["Name"]
        runs = [run for run in reversed(self.workflow_runs) if run["Name"] == name]
        return {"Runs": runs[: call.parameters.get("MaxResults", 1000)]}

    def arguments(self, name, given):
        job = self.jobs[name]
        return job.get("DefaultArguments", {}) | given | job.get("NonOverridableArguments", {}) | {"--JOB_NAME": name}

    def _start_job(self, name, given, then=lambda state: None):
        job = _found(self.jobs, name)
        if self._slots[name] >= job.get("ExecutionProperty", {}).get("MaxConcurrentRuns", 1):
            raise refusal("ConcurrentRunsExceededException", f"Concurrent runs exceeded for {name}")
        self._slots[name] += 1
        size = {key: given.get(key, job[key]) for key in ("WorkerType", "NumberOfWorkers")}
        run = {"Id": f"jr_{uuid.uuid4().hex}", "JobName": name, "JobRunState": "RUNNING", **size}
        run |= {"Arguments": given.get("Arguments", {}), "StartedOn": self.timeline.datetime()}
        self.runs.append(run)
        self.timeline.after(BOOT_SECONDS, lambda: self._run_job(run, then))
        return run

    def _run_job(self, run, then):
        name = run["JobName"]
        error = self._doom(name) or self._spark(run)
        state = "FAILED" if error else "SUCCEEDED"
        run |= {"JobRunState": state, "CompletedOn": self.timeline.datetime()}
        run |= {"ErrorMessage": error} if error else {}
        self.history.append((name, state))
        self.timeline.after(SLOT_SECONDS, lambda: self._slots.subtract([name]))
        detail = {"jobName": name, "jobRunId": run["Id"], "state": state, "message": error or "Job run succeeded"}
        self.account.events.put("aws.glue", "Glue Job State Change", detail)
        then(state)

    def _spark(self, run):
        arguments = self.arguments(run["JobName"], run["Arguments"]) | {"--JOB_RUN_ID": run["Id"]}
        done = self.spark.run(self.jobs[run["JobName"]], arguments)
        if done.returncode:
            self.account.troubles.append(f"{run['JobName']} failed: {done.stderr[-4000:]}")
            return done.stderr.strip().splitlines()[-1]
        return None

    def start_crawl(self, name, then=lambda state: None):
        if name in self._crawling:
            raise refusal("CrawlerRunningException", f"Crawler with name {name} has already started")
        self._crawling.add(_found(self.crawlers, name)["Name"])
        self.crawls.append(name)
        self.timeline.after(CRAWL_SECONDS, lambda: self._crawl(name, then))

    def _crawl(self, name, then):
        """Reads its targets with its own role. What a crawler would infer from them is not rehearsed."""
        crawler, account = self.crawlers[name], self.account
        role = account.iam.assumed_by("glue", crawler["Role"])
        catalog, targets = account.client("glue", role), crawler["Targets"]
        places = [target["Path"] for target in targets.get("S3Targets", [])]
        if places:
            catalog.get_database(Name=crawler["DatabaseName"])
        for target in targets.get("CatalogTargets", []):
            tables = [catalog.get_table(DatabaseName=target["DatabaseName"], Name=name) for name in target["Tables"]]
            places += [table["Table"]["StorageDescriptor"]["Location"] for table in tables]
        for bucket, _, prefix in (place.removeprefix("s3://").partition("/") for place in places):
            listing = account.client("s3", role).list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)
            for item in listing.get("Contents", []):
                account.read_object(f"s3://{bucket}/{item['Key']}", role)
        state = "FAILED" if self._doom(name) else "SUCCEEDED"
        self._crawling.remove(name)
        self.history.append((name, state))
        account.events.put("aws.glue", "Glue Crawler State Change", {"crawlerName": name, "state": state.title()})
        then(state)

    def _doom(self, name):
        if self.doomed[name] > 0:
            self.doomed[name] -= 1
            return "Internal service error"
        return None


class WorkflowRun:
    """Follows the triggers. One that was not started on creation never fires."""

    def __init__(self, glue, run):
        self.glue, self.run, self.states = glue, run, {}
        self.waiting = [trigger for trigger in glue.triggers.values() if trigger.get("WorkflowName") == run["Name"]]

    def start(self):
        (first,) = [trigger for trigger in self.waiting if trigger["Type"] != "CONDITIONAL"]
        self._fire(first)

    def _fire(self, trigger):
        self.waiting.remove(trigger)
        for action in trigger["Actions"]:
            name = action.get("JobName") or action["CrawlerName"]
            self.states[name] = "RUNNING"
            if "JobName" in action:
                self.glue._start_job(name, action, lambda state, name=name: self._ended(name, state))
            else:
                self.glue.start_crawl(name, lambda state, name=name: self._ended(name, state))

    def _ended(self, name, state):
        self.states[name] = state
        for trigger in list(self.waiting):
            if trigger.get("StartOnCreation") and self._met(trigger["Predicate"]):
                self._fire(trigger)
        if "RUNNING" not in self.states.values():
            # Glue calls a run COMPLETED whether or not its steps succeeded.
            self.run["Status"] = "COMPLETED"

    def _met(self, predicate):
        results = [
            self.states.get(item["JobName"]) == item["State"]
            if "JobName" in item
            else self.states.get(item["CrawlerName"]) == item["CrawlState"]
            for item in predicate["Conditions"]
        ]
        return all(results) if len(results) == 1 or predicate["Logical"] == "AND" else any(results)


def _found(things, name):
    if name not in things:
        raise refusal("EntityNotFoundException", f"{name} was not found.")
    return things[name]
