"""What takes samples from a parser: the interface, and the kernels that count."""
