"""What Arm's Vela compiler puts on an Ethos-U NPU, and what it cannot compile at all."""
