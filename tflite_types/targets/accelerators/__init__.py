"""What each accelerator takes."""
