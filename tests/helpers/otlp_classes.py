"""Turns OTLP requests into JSON with OpenTelemetry's own classes. It runs on the Python that has those."""

import json
import sys

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

for line in sys.stdin:
    request = ExportMetricsServiceRequest.FromString(bytes.fromhex(line))
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "the request has a field that the protocol lacks"
    print(json.dumps(MessageToDict(request)))
