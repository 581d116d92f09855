"""What an operator's constants have to be, and what goes wrong, at other input sizes."""
