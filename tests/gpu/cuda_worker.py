"""A CUDA program that needs only the driver: cuda_worker.py MIB SECONDS SHARE

It takes that much memory on the first GPU and prints its PID. After a line on stdin, it runs a kernel for
that share of each tenth of a second, and prints the seconds that its kernels took. It ends with stdin.
"""

import ctypes
import os
import sys
import time

SPIN = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin(.param .u64 duration_ns) {
    .reg .u64 %until, %now;
    .reg .pred %early;
    ld.param.u64 %until, [duration_ns];
    mov.u64 %now, %globaltimer;
    add.u64 %until, %until, %now;
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %until;
    @%early bra AGAIN;
    ret;
}
"""
PERIOD_S = 0.1


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    if status != 0:
        sys.exit(f"{name} failed with status {status}")


mib, seconds, share = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
cuda = ctypes.CDLL("libcuda.so.1")
device, memory = ctypes.c_int(), ctypes.c_uint64()
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
call("cuInit", 0)
call("cuDeviceGet", ctypes.byref(device), 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
call("cuCtxSetCurrent", context)
call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(mib << 20))
call("cuModuleLoadData", ctypes.byref(module), SPIN)
call("cuModuleGetFunction", ctypes.byref(kernel), module, b"spin")
print(os.getpid(), flush=True)
sys.stdin.readline()

duration_ns = ctypes.c_uint64(int(PERIOD_S * share * 1e9))
parameters = (ctypes.c_void_p * 1)(ctypes.addressof(duration_ns))
busy_s = 0.0
for _ in range(round(seconds / PERIOD_S)):
    began = time.monotonic()
    if share > 0:
        call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
        call("cuCtxSynchronize")
        busy_s += time.monotonic() - began
    time.sleep(PERIOD_S * (1 - share))
print(busy_s, flush=True)
sys.stdin.read()
