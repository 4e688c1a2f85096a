"""Made-up GPUs behind the C interfaces of NVML and CUDA, so that tests and the demo run all the real code above."""
