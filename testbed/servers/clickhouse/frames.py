"""ClickHouse's own compressed frames: a checksum, a method, two sizes, and the data."""

import struct

import lz4.block  # type: ignore[import-untyped]
import zstandard
from clickhouse_cityhash.cityhash import CityHash128  # type: ignore[import-untyped]

_CHECKSUM = struct.Struct("<QQ")
_HEADER = struct.Struct("<BII")
_PLAIN, _LZ4, _ZSTD = 0x02, 0x82, 0x90
_FRAME = 1 << 20


def _checksum(frame: bytes) -> bytes:
    return _CHECKSUM.pack(*divmod(CityHash128(frame), 1 << 64))


def pack(data: bytes) -> bytes:
    """Frame data without compressing it, which every client accepts."""
    parts = []
    for start in range(0, len(data), _FRAME):
        piece = data[start : start + _FRAME]
        frame = _HEADER.pack(_PLAIN, _HEADER.size + len(piece), len(piece)) + piece
        parts += [_checksum(frame), frame]
    return b"".join(parts)


def unpack(data: bytes) -> bytes:
    """Return what the frames hold, or raise ValueError."""
    parts, at = [], 0
    while at < len(data):
        start = at + _CHECKSUM.size
        if len(data) < start + _HEADER.size:
            raise ValueError("a compressed frame is cut short")
        method, size, plain = _HEADER.unpack_from(data, start)
        frame = data[start : start + size]
        if _checksum(frame) != data[at:start]:
            raise ValueError("a compressed frame has a wrong checksum")
        body = frame[_HEADER.size :]
        if method == _LZ4:
            body = lz4.block.decompress(body, uncompressed_size=plain)
        elif method == _ZSTD:
            body = zstandard.decompress(body, max_output_size=plain)
        elif method != _PLAIN:
            raise ValueError(f"unknown compression method {method:#x}")
        parts.append(body)
        at = start + size
    return b"".join(parts)
