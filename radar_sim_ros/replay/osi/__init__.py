"""ASAM OSI traces, which `replay` reads by way of a temporary bag."""
