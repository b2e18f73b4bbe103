"""Reads how an ONNX graph scales its input, which ONNX Runtime does not tell."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from trackkit.core.files import PathLike

# Field numbers in onnx.proto.
MODEL_GRAPH, GRAPH_NODE, GRAPH_INITIALIZER, ATTRIBUTE_TENSOR = 7, 1, 5, 5
NODE_INPUT, NODE_OUTPUT, NODE_TYPE, NODE_ATTRIBUTE = 1, 2, 4, 5
TENSOR_TYPE, TENSOR_FLOATS, TENSOR_NAME, TENSOR_BYTES = 2, 4, 8, 9
_DTYPES = {1: "<f4", 10: "<f2", 11: "<f8"}
_ARITHMETIC = {b"Add": np.add, b"Sub": np.subtract, b"Mul": np.multiply, b"Div": np.divide}
_KEEP_VALUES = (b"Cast", b"Identity", b"Reshape", b"Transpose", b"Unsqueeze")

_Message = defaultdict[int, list[memoryview]]


def input_scaling(path: PathLike, name: str) -> tuple[float, float]:
    """The gain and offset, averaged over channels, that the input gets before the first layer."""
    try:
        model = _message(memoryview(Path(path).read_bytes()))
        return _follow(_message(model[MODEL_GRAPH][0]), name.encode())
    except (IndexError, KeyError, ValueError):  # such as the .ort format, or external constants
        return 1.0, 0.0


def _follow(graph: _Message, current: bytes) -> tuple[float, float]:
    constants = {bytes(t[TENSOR_NAME][0]): t for t in map(_message, graph[GRAPH_INITIALIZER])}
    levels = np.array([0.0, 1.0])
    for node in map(_message, graph[GRAPH_NODE]):  # they are stored in the order that they run
        kind, output = bytes(node[NODE_TYPE][0]), bytes(node[NODE_OUTPUT][0])
        inputs = [bytes(each) for each in node[NODE_INPUT]]
        if kind == b"Constant":
            for tensor in _message(node[NODE_ATTRIBUTE][0])[ATTRIBUTE_TENSOR]:
                constants[output] = _message(tensor)
        elif kind in _KEEP_VALUES and inputs[0] in constants:
            constants[output] = constants[inputs[0]]
        elif kind in _KEEP_VALUES and inputs[0] == current:
            current = output
        elif kind in _ARITHMETIC and set(inputs) - constants.keys() == {current}:
            left, right = (levels if i == current else _mean(constants[i]) for i in inputs)
            levels, current = np.asarray(_ARITHMETIC[kind](left, right)), output
    return float(levels[1] - levels[0]), float(levels[0])


def _mean(tensor: _Message) -> float:
    values = (tensor[TENSOR_BYTES] or tensor[TENSOR_FLOATS])[0]
    return float(np.frombuffer(values, _DTYPES[tensor[TENSOR_TYPE][0][0]]).mean())


def _message(data: memoryview) -> _Message:
    """A protobuf message's fields by number, undecoded."""
    fields: _Message = defaultdict(list)
    while data:
        key, data = _varint(data)
        number, wire_type = divmod(key, 8)
        if wire_type == 2:
            size, data = _varint(data)
        elif wire_type == 0:
            size = len(data) - len(_varint(data)[1])
        else:
            size = {1: 8, 5: 4}[wire_type]
        fields[number].append(data[:size])
        data = data[size:]
    return fields


def _varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for k, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * k
        if byte < 0x80:
            return value, data[k + 1 :]
    raise ValueError("The message is cut short.")
