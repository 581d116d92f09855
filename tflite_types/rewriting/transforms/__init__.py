"""Changes to a whole model that several passes need."""
