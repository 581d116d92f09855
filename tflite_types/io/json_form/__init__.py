"""A model as the JSON that flatc reads and writes for the schema.

That has no place for what a file holds beside its flatbuffer, so those parts travel as metadata
entries, which reading takes out again.
"""

FILES_ENTRY = "tflite_types.associated_files"
"""The zip of label files."""
TRAILER_ENTRY = "tflite_types.trailer"
"""Any other bytes after the model."""
SHARING_ENTRY = "tflite_types.shared_structure"
"""It is empty, and says that the file stores equal vectors and tables once."""

MAX_MODEL_BYTES = 128 << 20
MAX_TEXT_BYTES = 1 << 30
