"""Runs greencc under Debian's own kernels, in qemu. See docs/real-kernel.md."""
