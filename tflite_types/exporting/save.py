"""`save`, and what a C header tells firmware about its model."""

from __future__ import annotations

from tflite_types.graph.model import Model
from tflite_types.io.containers.c_array import Header
from tflite_types.io.layout import FileLayout
from tflite_types.io.save import Destination, write_model


def save(model: Model, path: Destination, *, header: bool = False) -> int:
    """Write a model and return the size of the file, which may be the one it was loaded from.

    A path ending in .h, .hpp, .c, .cc or .cpp gets a C array, one in .json flatc's JSON, and one
    in .tflite the bare model.
    With any other, a member of a .task or .litertlm file is written inside a copy of that.
    On any failure, what was at `path` stays as it was. A binary file is written at its position,
    in the form that its name asks for, and left open. `header` adds a .h beside a C source file,
    with the size of an arena that suits every build of TFLite Micro.
    """
    return write_model(
        model, FileLayout.of(model).write, path, header_of(model) if header else None
    )


def header_of(model: Model, target: str = "tflm") -> Header:
    """A C array is for firmware, so a target that has no arena stands for all those that do."""
    from tflite_types.targets import target_named
    from tflite_types.targets.micro_memory.tail import resource_variables

    chosen = target_named(target) if target_named(target).builds else target_named("tflm")
    arena = None if chosen.awaits_planner(model) else chosen.arena(model)
    return Header(chosen.title, arena.needed if arena else None, len(resource_variables(model)))
