"""Runs a command, adopts its orphans as init would, and ends when the last of them has.

So a daemon and its vaults stay among this process's descendants, where a test can tell them from
every other process on the machine.
"""

import contextlib
import ctypes
import os
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36

if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
    sys.exit("cannot adopt orphans")
os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
