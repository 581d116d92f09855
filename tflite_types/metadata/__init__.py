"""The formats of the metadata entries that say something about the graph."""
