"""Do backend errors slow tickets down? Run it where `careplus` runs: python examples/explore.py [CHART.png]"""

import sys

import matplotlib.pyplot as plt

import careplus

tickets = careplus.read_dataset("support_tickets", columns=["ticket_id", "created_at", "resolved_at", "status"])
logs = careplus.read_dataset("support_logs", columns=["timestamp", "ticket_id", "log_level", "error"])

failed = logs[logs["error"] | (logs["log_level"] == "ERROR")]
resolved = tickets[tickets["status"] == "Resolved"]
hours = (resolved["resolved_at"] - resolved["created_at"]).dt.total_seconds() / 3600
backend = resolved["ticket_id"].isin(failed["ticket_id"]).map({True: "With errors", False: "Without errors"})
summary = hours.groupby(backend.rename("backend")).agg(tickets="count", median_hours="median")
print(summary.round(1).to_string())

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=(2, 1), layout="constrained")
tickets.resample("D", on="created_at").size().plot(ax=left, label="Tickets created")
failed.resample("D", on="timestamp").size().plot(ax=left, label="Errors logged", title="Per day", xlabel="")
left.legend()
summary["median_hours"].plot.bar(ax=right, title="Median hours to resolve", xlabel="", rot=0)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "explore.png")
