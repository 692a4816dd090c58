"""The kernels that take samples from a parser and count them."""
