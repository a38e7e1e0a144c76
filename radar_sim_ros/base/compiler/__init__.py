"""Compile the kernels that follow the trace, with llvmlite, for the CPU and for CUDA.

A kernel is a Python function of one item, such as a path or a cell. It is run once on symbols, and
what it did to them becomes machine code. Dr.Jit cannot serve here: a `Processor` must work without
the system's LLVM, and synthesis on a CPU adds whole vectors to a cell at once.
"""
