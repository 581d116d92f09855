"""Sample inputs and their labels: from images, audio, tables and arrays, or made up."""
