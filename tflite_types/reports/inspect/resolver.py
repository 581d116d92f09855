"""The C++ that registers a model's operators with TFLite Micro."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tflite_types.format.table import to_bytes
from tflite_types.graph.model import Model, as_model
from tflite_types.targets.micro_memory.tail import resource_variables
from tflite_types.targets.micro_resolver import resolver_method


@dataclass(frozen=True)
class Resolver:
    """The fields are the keys of `resolver` in `inspect --resolver --json`."""

    size: int
    """The N of MicroMutableOpResolver<N>."""
    methods: list[str]
    missing: list[str]
    """The operators that TFLite Micro has no kernel for."""
    code: str
    resource_variables: int = 0
    """The number that MicroResourceVariables::Create needs."""


def micro_resolver(model: Model) -> Resolver:
    """Write the resolver for every subgraph, called or not: the interpreter prepares them all."""
    methods, missing, notes = set(), [], []
    codes = {(op.code.kind, op.name): op.code for op in as_model(model).operators()}
    for (kind, name), code in sorted(codes.items()):
        if method := resolver_method(code):
            methods.add(method)
            continue
        missing.append(name)
        if code.is_custom:
            notes.append(
                "// TFLite Micro lacks this custom operator. Add 1 to the size above, and:"
            )
            notes.append(f"// resolver.AddCustom({_c_string(name)}, &your_registration);")
        else:
            notes.append(f"// TFLite Micro lacks {kind}.")
    variables = len(resource_variables(model))
    size = max(len(methods), 1)  # C++ has no empty arrays.
    lines = [
        f"static tflite::MicroMutableOpResolver<{size}> resolver;",
        *(f"resolver.{method}();" for method in sorted(methods)),
        *notes,
        *(_variable_setup(variables) if variables else ()),
    ]
    return Resolver(size, sorted(methods), missing, "\n".join(lines) + "\n", variables)


def _variable_setup(count: int) -> list[str]:
    return [
        f"constexpr int kResourceVariables = {count};",
        "// The interpreter needs room for them:",
        "// auto* allocator = tflite::MicroAllocator::Create(arena, arena_size);",
        "// auto* variables = tflite::MicroResourceVariables::Create(",
        "//     allocator, kResourceVariables);",
        "// tflite::MicroInterpreter interpreter(model, resolver, allocator, variables);",
    ]


def _c_string(text: str) -> str:
    """A literal with nothing in it that could end a comment, a line or itself."""
    escaped = re.sub(rb"[^\w .:+-]", lambda match: b"\\%03o" % match[0][0], to_bytes(text))
    return f'"{escaped.decode()}"'
