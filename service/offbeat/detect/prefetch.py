"""Asks the processor for a model before its turn. In a tick of many series, none is in the cache."""

from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from offbeat.detect.model import MODEL, PROFILE, RHYTHM

_LINE_BYTES = 64
_READ, _KEEP_CLOSE, _DATA = (ir.IntType(32)(flag) for flag in (0, 3, 1))


def _offset(layout: Any, field: str) -> int:
    return int(layout.fields[field][1])


# What every sample touches.
_START = _offset(MODEL, "rhythm") + _offset(RHYTHM, "tick_micros")
_STOP = _offset(MODEL, "profile") + _offset(PROFILE, "table")


def _prefetch_model(_: Any, model: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        record = builder.bitcast(arguments[0], ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [record.type, _READ.type, _KEEP_CLOSE.type, _DATA.type])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [record.type], kind)
        for offset in range(_START, _STOP + _LINE_BYTES, _LINE_BYTES):
            builder.call(prefetch, [builder.gep(record, [ir.IntType(64)(offset)]), _READ, _KEEP_CLOSE, _DATA])

    return types.void(model), generate


prefetch_model = cast(Any, intrinsic)(_prefetch_model)
