"""Runs the named load on GPU 0, and prints a line once it has begun."""

import ctypes
import os
import sys
import time

import torch

name = sys.argv[1]
matrix = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
small = torch.ones(256, device="cuda")


def work_for(seconds, step):
    start = time.monotonic()
    while time.monotonic() < start + seconds:
        step()
        torch.cuda.synchronize()


def multiply():
    for _ in range(100):
        matrix @ matrix


if name == "managed":
    cuda, address, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64(), ctypes.c_size_t(8 * 2**30)
    assert cuda.cuMemAllocManaged(ctypes.byref(address), size, 1) == 0
    assert cuda.cuMemPrefetchAsync(address, size, 0, None) == 0
    torch.cuda.synchronize()
if name == "forked":
    held = torch.empty(2 * 2**30, device="cuda", dtype=torch.uint8)
    if not os.fork():
        sys.stdin.read()
        os._exit(0)
print(flush=True)
if name == "short":
    work_for(3, multiply)
    sys.exit()
while True:
    if name == "light":
        work_for(0.001, lambda: small.add_(1))
    work_for(1, multiply) if name == "steady" else time.sleep(1)
