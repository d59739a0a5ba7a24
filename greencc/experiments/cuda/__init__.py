"""Static power prediction for CUDA kernels, from their PTX."""
