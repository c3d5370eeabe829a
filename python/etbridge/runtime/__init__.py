"""Running programs from Python: building the kernels, and registering them."""
