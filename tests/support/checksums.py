"""An artifact's checksum, by the reference implementation."""

import ctypes
import struct


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return struct.pack("<Q", function(bytes(data), ctypes.c_size_t(len(data))))
