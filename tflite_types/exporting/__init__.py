"""Writing a model, or parts of it, in the form that a path's ending asks for."""
