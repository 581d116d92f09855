"""The real accelerators, as judges of placement. Nothing here uses tflite_types."""

from dataclasses import dataclass, field


@dataclass
class Seen:
    """What an accelerator did with the main subgraph of a model."""

    on_host: set[int] = field(default_factory=set)
    """The positions of the operators that it left to the CPU."""
    partitions: int | None = None
    """None if it does not tell."""
    failure: str | None = None
    """Why it took no decision: it refused the model, or crashed."""
