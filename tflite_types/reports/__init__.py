"""The answers of the commands that change nothing, as plain records. One folder for each."""
