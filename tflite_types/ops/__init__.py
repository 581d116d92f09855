"""What each operator means. Other packages ask an operator's definition, never its name."""

from tflite_types.ops import families  # noqa: F401 - importing it defines the operators.
