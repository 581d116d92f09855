"""What upstream declares about operators: the converter's types, and the version rules."""
