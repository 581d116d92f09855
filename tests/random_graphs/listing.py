"""A program as text, for debugging a seed."""

import numpy as np

_SHOWN_ELEMENTS = 12


def _operand(tensor):
    if tensor is None:
        return "none"
    if tensor.data is None:
        return tensor.name
    if tensor.data.size > _SHOWN_ELEMENTS:
        return f"{tensor.name}:{tensor.dtype}{tensor.dims}"
    text = np.array2string(tensor.data, precision=4, separator=",")
    return f"{tensor.name}:{tensor.dtype}={''.join(text.split())}"


def _declaration(tensor, stored):
    """A dynamic dimension shows its size under each choice, as in 1|2|5."""
    dims = ", ".join("|".join(map(str, np.atleast_1d(dim))) for dim in tensor.dims)
    text = f"{tensor.name}: {tensor.dtype}[{dims}]"
    if tensor.quantization:
        text += f" quantized {tensor.quantization}"
    if tensor in stored.unranked:
        return f"{text} stored unranked"
    if stored.shape(tensor) != tensor.shape():
        return f"{text} stored {list(stored.shape(tensor))}"
    return text


def lines(program, stored):
    for tensor in program.inputs:
        yield _declaration(tensor, stored) + (f" in {tensor.bounds}" if tensor.bounds else "")
    for node in program.nodes:
        results = ", ".join(_declaration(tensor, stored) for tensor in node.outputs)
        options = [f"{name}={value}" for name, value in node.options.items()]
        yield f"{results} = {node.kind}({', '.join([*map(_operand, node.inputs), *options])})"
        for callee in node.callees:
            yield from (f"    {line}" for line in lines(callee, stored))
    yield f"return {', '.join(tensor.name for tensor in program.outputs)}"
