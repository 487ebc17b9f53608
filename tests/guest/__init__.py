"""Debian's kernels under QEMU, for what the host cannot do or should not have done to it."""
