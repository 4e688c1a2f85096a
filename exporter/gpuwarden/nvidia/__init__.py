"""Reads GPUs through NVML, CUDA and OpenCL."""
