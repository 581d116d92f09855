"""The arithmetic of single operators, as far as quantizing and counting need it."""
