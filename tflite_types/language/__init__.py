"""What LiteRT-LM expects of a language model, and how it calls one."""
