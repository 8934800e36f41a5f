"""What follows the reduction of the file: the minimal command, and the one-pass repro."""
