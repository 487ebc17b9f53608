"""jitdump.py 0|1: spins in generated code for x86-64. With 1, a jitdump file says that the code was moved there."""
import ctypes
import mmap
import os
import struct
import sys

# mov $1000000000,%ecx; dec %ecx; jnz back; ret
CODE = bytes.fromhex("b900ca9a3b ffc9 75fc c3")
memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
memory.write(CODE)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
pid = os.getpid()

if sys.argv[1] == "1":
    load = struct.pack("IIQQQQ", pid, pid, 4096, 4096, len(CODE), 1) + b"moved_loop\0" + CODE
    move = struct.pack("IIQQQQQ", pid, pid, address, 4096, address, len(CODE), 1)
    with open(f"jit-{pid}.dump", "w+b", buffering=0) as dump:
        dump.write(struct.pack("IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
        for kind, body in enumerate([load, move]):
            dump.write(struct.pack("IIQ", kind, 16 + len(body), 0) + body)
        announcement = mmap.mmap(dump.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
ctypes.CFUNCTYPE(None)(address)()
