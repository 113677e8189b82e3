"""usage: holder.py FILE [MANNER]. Keeps the one copy of FILE's bytes until its input ends."""

import ctypes
import mmap
import os
import sys
import threading
import time

PR_SET_DUMPABLE, PR_SET_NAME, SYS_EXIT = 4, 15, 60
NORESERVE = 0x4000
MIDDLE = 2 << 20

libc = ctypes.CDLL(None)
path, manner = [*sys.argv[1:], ""][:2]
size = {"in_a_terabyte": 1 << 40, "shared_among_holes": 1 << 27}.get(manner, 2 * MIDDLE)
sharing = mmap.MAP_SHARED if manner.startswith("shared") else mmap.MAP_PRIVATE
memory = mmap.mmap(-1, size, sharing | NORESERVE)
memory.write(b"x" * 2 * MIDDLE)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))


def load():
    """Straight into place, half on each side of the middle."""
    with open(path, "rb", buffering=0) as file:
        file.readinto(memoryview(memory)[size // 2 - os.path.getsize(path) // 2 :])


def protect(offset, length, access):
    assert libc.mprotect(ctypes.c_void_p(address + offset), length, access) == 0


def load_once_searched():
    """A page that nothing here touches comes into being when a search reads it."""
    file = os.memfd_create("tripwire")
    os.ftruncate(file, mmap.PAGESIZE)
    tripwire = mmap.mmap(file, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    page = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(tripwire)))
    is_there = ctypes.c_ubyte()
    print("ready", flush=True)
    for _ in range(2):
        while libc.mincore(page, 1, ctypes.byref(is_there)) == 0 and not is_there.value & 1:
            time.sleep(0.001)
        os.ftruncate(file, 0)
        os.ftruncate(file, mmap.PAGESIZE)
    load()


def stay():
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)


if manner == "in_a_grandchild":
    for _ in range(2):
        if os.fork() != 0:
            os.wait()
            os._exit(0)
if manner == "only_after_the_first_pass":
    load_once_searched()
elif manner == "in_a_mapped_file":
    mapped = mmap.mmap(os.open(path, os.O_RDONLY), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
else:
    load()
if manner == "across_two_mappings":
    protect(MIDDLE, MIDDLE, mmap.PROT_READ)
if manner == "in_pages_without_access":
    protect(0, size, 0)
if manner == "under_a_vaults_name":
    libc.prctl(PR_SET_NAME, b"privcall-vault")
if manner == "under_a_strange_name":
    libc.prctl(PR_SET_NAME, b'a) \x1b[2J"\n')
if manner == "undumpable":
    libc.prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0))
if manner == "with_an_undumpable_child" and os.fork() == 0:
    libc.prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0))
elif manner == "with_an_undumpable_child":
    os.wait()
    os._exit(0)
if manner == "after_its_first_thread_ended":
    threading.Thread(target=stay).start()
    libc.syscall(SYS_EXIT, 0)
stay()
