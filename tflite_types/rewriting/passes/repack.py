"""What a rewrite without passes does."""

from __future__ import annotations

from dataclasses import dataclass

from tflite_types.rewriting.context import Context
from tflite_types.rewriting.passes.base import Pass, Preserved


@dataclass(frozen=True)
class Repack(Pass):
    """Saving lays every buffer out anew. This reports what that puts right."""

    _preserves = Preserved.BOUNDARY | Preserved.GRAPH

    def _apply(self, context: Context) -> None:
        faults = context.storage_faults
        for places, message in (
            (faults.misaligned, "buffers aligned to 16 bytes"),
            (faults.by_offset, "buffers laid out again, inline if under 2 GiB"),
            (faults.empty_vector, "zero-length data vectors dropped"),
            (faults.in_buffer_zero, "buffer 0 emptied"),
            (faults.half_codes, "operator codes named in both their fields"),
        ):
            for place in places:
                context.journal.change("repack", message, place.name)
        for name in faults.compressed_members:
            context.journal.change("repack", "members of the bundle unpacked", name)
