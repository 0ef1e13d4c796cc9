"""The few protobuf messages that no package ships, with only the fields that offbeat reads or writes."""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pool, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.decoded import MOST_PROTOBUF_PARTS, TooLargeError

_SCHEMA = """
name: "wire.proto" syntax: "proto3"
message_type {
  name: "Label"
  field { name: "name" number: 1 type: TYPE_BYTES }
  field { name: "value" number: 2 type: TYPE_BYTES }
}
message_type {
  name: "TimeSeries"
  field { name: "labels" number: 1 label: LABEL_REPEATED type_name: "Label" }
}
message_type {
  name: "MetricMetadata"
  field { name: "type" number: 1 type: TYPE_INT32 }
  field { name: "family" number: 2 type: TYPE_BYTES }
}
message_type {
  name: "WriteRequest"
  field { name: "metadata" number: 3 label: LABEL_REPEATED type_name: "MetricMetadata" }
}
message_type {
  name: "Status"
  field { name: "message" number: 2 type: TYPE_STRING }
}
"""

_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, FileDescriptorProto()))


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(name))


TimeSeries = _message("TimeSeries")
WriteRequest = _message("WriteRequest")
Status = _message("Status")  # google.rpc.Status, the body of OTLP's errors.


def parse_message(kind: Any, encoded: bytes) -> Any:
    # Parsed, an empty message of two bytes takes a hundred. Each starts with a byte whose low three bits are 2.
    is_large = len(encoded) > MOST_PROTOBUF_PARTS
    if is_large and np.count_nonzero(np.frombuffer(encoded, np.uint8) & 7 == 2) > MOST_PROTOBUF_PARTS:
        raise TooLargeError(f"about {MOST_PROTOBUF_PARTS:,} protobuf messages and strings")
    try:
        return kind.FromString(encoded)
    except DecodeError as error:
        raise OffbeatError(f"not a valid protobuf {kind.DESCRIPTOR.name}") from error
