"""CloudWatch's alarms on the metrics that handlers print in the embedded metric format."""

import json
import operator

_STATISTICS = {"Sum": sum, "Maximum": max, "SampleCount": len}
_COMPARISONS = {"GreaterThanThreshold": operator.gt, "LessThanThreshold": operator.lt}


def raised(account):
    """The alarms that are breached by the last hour of those metrics. AWS's own metrics do not exist here."""
    points = metrics(account, account.timeline.now() - 3600)
    alarms = [alarm.properties for alarm in account.stacks.of_type("AWS::CloudWatch::Alarm")]
    return {alarm["AlarmName"] for alarm in alarms if _breached(alarm, points)}


def metrics(account, since=0):
    """Each ((namespace, name, dimensions), value) that has been printed."""
    lines = [line for item in account.invocations if item.at > since for line in item.log.splitlines()]
    return [point for line in lines if line.startswith('{"_aws"') for point in _points(json.loads(line))]


def _points(line):
    for directive in line["_aws"]["CloudWatchMetrics"]:
        for dimensions in directive["Dimensions"]:
            for name in (metric["Name"] for metric in directive["Metrics"]):
                yield (directive["Namespace"], name, {key: line[key] for key in dimensions}), line[name]


def _breached(alarm, points):
    dimensions = {item["Name"]: item["Value"] for item in alarm["Dimensions"]}
    values = [value for metric, value in points if metric == (alarm["Namespace"], alarm["MetricName"], dimensions)]
    if not values:
        return alarm.get("TreatMissingData") == "breaching"
    return _COMPARISONS[alarm["ComparisonOperator"]](_STATISTICS[alarm["Statistic"]](values), alarm["Threshold"])
