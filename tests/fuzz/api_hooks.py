"""Loaded by schemathesis, which has no way of its own to send protobuf."""

import schemathesis

schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")
