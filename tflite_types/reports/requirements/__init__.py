"""`requirements`: what each quantization mode needs, and what a model would become in it."""
