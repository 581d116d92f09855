"""LiteRT's GPU accelerator, as its WebGPU back end was measured."""
