"""Runs greencc under Debian's own kernels, in qemu. See docs/contributing/real-kernel.md."""
