"""Turning typed records into JSON or bytes, and back. Reading checks the types and runs no code."""

import io
import json
from typing import Any
from zipfile import BadZipFile

import msgspec
import numpy as np
from isal import isal_zlib  # the format of zlib, several times as fast


def to_json(record: Any) -> Any:
    """Return a record as plain JSON values, with its arrays as nested lists."""
    return msgspec.to_builtins(record, enc_hook=lambda value: value.tolist())


def from_json(values: Any, kind: Any) -> Any:
    """Read what `to_json` gave. Arrays come back as arrays of floats."""
    return msgspec.convert(values, kind, dec_hook=_numbers)


def to_bytes(record: Any) -> bytes:
    """Return a compressed .npz file of a record's arrays, with its other fields as JSON."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()
        arrays[name := str(len(arrays))] = value
        return name

    fields = json.dumps(msgspec.to_builtins(record, enc_hook=set_aside)).encode()
    buffer = io.BytesIO()
    np.savez(buffer, json=np.frombuffer(fields, np.uint8), **arrays)
    return isal_zlib.compress(buffer.getbuffer(), level=1)


def from_bytes(data: bytes, kind: Any) -> Any:
    """Read what `to_bytes` gave, or raise ValueError.

    An array that no field names is the field of its own name.
    """
    try:
        with np.load(io.BytesIO(isal_zlib.decompress(data)), allow_pickle=False) as file:
            arrays = dict(file)
        fields = {name: name for name in arrays} | json.loads(arrays["json"].tobytes())
        return msgspec.convert(fields, kind, dec_hook=lambda _, name: arrays[name])
    except (isal_zlib.error, BadZipFile, EOFError, KeyError) as error:  # type: ignore[misc]
        raise ValueError("the stored record is damaged") from error


def _numbers(_: type, values: Any) -> Any:
    array = np.array(values)
    if array.dtype.kind not in "if":
        raise ValueError("expected an array of numbers")
    return array.astype(float)
