"""What a call, a compile and a start cost."""
