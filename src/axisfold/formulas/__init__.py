"""The arithmetic around a kernel's reductions, as steps that become its expressions."""
