"""What all targets are made of, and the rules that hold on every one."""
