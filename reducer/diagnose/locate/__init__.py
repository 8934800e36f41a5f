"""What follows the reduction of the file: the failing pass, the minimal command, and the one-pass repro."""
