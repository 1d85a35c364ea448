"""Rewriting a program so that stock ExecuTorch's Vulkan backend runs its reductions."""
