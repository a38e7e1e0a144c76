"""Running code on Dr.Jit's device: kernels, lanes, grouping and threads."""
