"""The state of an unfinished task as bytes. Letters are stored as bit planes."""

import math

import msgspec
import numpy as np

from csrlm.storage.layout import Arrays

EncodedArray = tuple[str, tuple[int, ...], list[bytes]]  # the type, the shape, and the data or its planes


def encode_state(state: Arrays) -> bytes:
    encoded: dict[str, EncodedArray] = {}
    for name, array in state.items():
        if array.dtype == np.uint8:
            bits = range(int(array.max(initial=0)).bit_length())
            parts = [np.packbits(array & np.uint8(1 << bit)).tobytes() for bit in bits]
        else:
            parts = [array.tobytes()]
        encoded[name] = array.dtype.str, array.shape, parts
    return msgspec.msgpack.encode(encoded)


def decode_state(data: bytes) -> Arrays:
    state: Arrays = {}
    for name, (dtype, shape, parts) in msgspec.msgpack.decode(data, type=dict[str, EncodedArray]).items():
        if np.dtype(dtype) == np.uint8:
            array = np.zeros(math.prod(shape), np.uint8)
            for bit, part in enumerate(parts):
                array += np.unpackbits(np.frombuffer(part, np.uint8), count=array.size) * np.uint8(1 << bit)
        else:
            array = np.frombuffer(parts[0], dtype).copy()
        state[name] = array.reshape(shape)
    return state
