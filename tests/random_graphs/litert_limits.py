"""The valid forms among random graphs that LiteRT's built-in kernels get wrong or refuse."""


def _lacks_bias(node):
    return len(node.inputs) < 3 or node.inputs[2] is None


def _has_empty_ellipsis(node):
    entries = node.inputs[1].dims[0] - node.options.get("newAxisMask", 0).bit_count()
    return "ellipsisMask" in node.options and entries > node.inputs[0].rank


def _has_rank_6(node):
    return node.outputs[0].rank == 6


_LIMITS = {
    "BATCH_MATMUL": ("rank 6", _has_rank_6),
    "CONCATENATION": ("an activation", lambda node: node.options.get("fusedActivationFunction")),
    "CONV_2D": ("no bias", _lacks_bias),
    "DEPTHWISE_CONV_2D": ("no bias", _lacks_bias),
    "PAD": ("rank 6", _has_rank_6),
    "PADV2": ("rank 6", _has_rank_6),
    "STRIDED_SLICE": ("an ellipsis that stands for no axis", _has_empty_ellipsis),
}


def litert_limit(graph):
    """Why LiteRT may refuse, miscompute or crash on a RandomGraph, or None if it should not."""
    for node in graph.program.nodes:
        if node.kind in _LIMITS:
            form, applies = _LIMITS[node.kind]
            if applies(node):
                return f"{node.kind} with {form}"
    return None
