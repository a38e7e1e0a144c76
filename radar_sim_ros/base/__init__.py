"""What every part of the package uses, and which knows nothing of radar."""
