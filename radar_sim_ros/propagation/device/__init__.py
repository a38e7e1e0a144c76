"""Running code on Dr.Jit's device: kernels, grouping and threads."""
