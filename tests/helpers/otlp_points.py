"""The points of OTLP requests, and the answers that a receiver gives."""

import json
import subprocess
from collections import namedtuple
from pathlib import Path

from library_support import extra_runtime

# `kind` is gauge, counter, updown or summary. `value` is None where the series ends.
Point = namedtuple("Point", "resource name unit kind attributes start_ms time_ms value")
OK = (200, b"")


def classes(*arguments, text=""):
    command = [extra_runtime("opentelemetry", "python"), *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def partial_success(rejected, message):
    script = ("from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import *;"
              f"part = dict(rejected_data_points={rejected}, error_message={message!r});"
              "print(ExportMetricsServiceResponse(partial_success=part).SerializeToString().hex())")
    return 200, bytes.fromhex(classes("-c", script))


def failure(status, message):
    """With a google.rpc.Status, whose code is field 1 and whose message is field 2."""
    return status, bytes([1 << 3, 3, 2 << 3 | 2, len(message)]) + message.encode()


def attributes_of(message):
    pairs = [(pair["key"], pair["value"]["stringValue"]) for pair in message.get("attributes", [])]
    assert len(dict(pairs)) == len(pairs), "an attribute repeats"
    return dict(pairs)


def kind_of(metric):
    [field] = {"gauge", "sum", "summary"} & set(metric)
    if field != "sum":
        return field, metric[field]
    assert metric["sum"]["aggregationTemporality"] == "AGGREGATION_TEMPORALITY_CUMULATIVE"
    return "counter" if metric["sum"].get("isMonotonic") else "updown", metric["sum"]


def value_of(point, kind):
    if point.get("flags"):
        assert point["flags"] == 1 and not {"asInt", "asDouble"} & set(point)
        return None
    if kind == "summary":
        quantiles = {str(each["quantile"]): each.get("value", 0) for each in point.get("quantileValues", [])}
        return {"count": int(point.get("count", 0)), "sum": point.get("sum", 0), "quantiles": quantiles}
    return int(point["asInt"]) if "asInt" in point else float(point["asDouble"])


def points_of(resource):
    [scope] = resource["scopeMetrics"]
    assert scope["scope"]["name"] == "proctally"
    assert len({metric["name"] for metric in scope["metrics"]}) == len(scope["metrics"])
    for metric in scope["metrics"]:
        assert metric["description"]
        kind, data = kind_of(metric)
        for point in data["dataPoints"]:
            yield Point(attributes_of(resource["resource"]), metric["name"], metric.get("unit", ""), kind,
                        attributes_of(point), int(point["startTimeUnixNano"]) // 10**6,
                        int(point["timeUnixNano"]) // 10**6, value_of(point, kind))


def decode(requests):
    """A list of points for each resource of the requests: that is, for each worker at each moment."""
    text = "".join(request.body.hex() + "\n" for request in list(requests))
    bodies = map(json.loads, classes(Path(__file__).with_name("otlp_classes.py"), text=text).splitlines())
    return [list(points_of(resource)) for body in bodies for resource in body.get("resourceMetrics", [])]


def one(points, name, **attributes):
    [point] = [point
               for point in points if point.name == name and attributes.items() <= point.attributes.items()]
    return point
