"""Builds a vault of random routines, and compares random calls of them with the model.

The back end is the one that PRIVCALL_BACKEND names. Afterwards it plants faults in the vault's
dispatcher, one at a time, and fails unless the same calls find each.
"""

import argparse
import collections
import contextlib
import ctypes
import errno
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import argument_model as model
from argument_model import FILE, IN, INTEGERS, OUT

HERE = Path(__file__).resolve().parent
FAULTS = ["an input's byte at the window's end", "an output's last byte", "a sixth integer's top"]
WRAPS = "-Wl,--wrap=pc_call_copy_in,--wrap=pc_call_copy_out,--wrap=pc_dispatch"
ROUTINES = 84
SKIPPED = b"before the offset"


def build_library(build, signatures, folder):
    (folder / "routines.c").write_text(model.vault_source(signatures))
    sources = [folder / "routines.c", HERE / "vaults/witness.c"]
    flags = [f"-I{HERE}/vaults", f"-I{HERE.parents[2]}/src", WRAPS]
    command = [build / "bin/privcall", "build", "-o", folder / "v", *sources, "--", *flags]
    subprocess.run(command, check=True)
    link = [f"-L{build}/lib", "-Xlinker", f"-rpath={build}/lib", "-lprivcall"]
    subprocess.run(["cc", "-shared", "-o", folder / "v.so", folder / "v.o", *link], check=True)
    library = ctypes.CDLL(str(folder / "v.so"))
    library.privcall_error.restype = c_char_p
    return library, int(re.search(r"V_NR_R0 (0x[0-9a-f]+)", (folder / "v.h").read_text())[1], 16)


class Vault:
    def __init__(self, library, first_number, fault):
        self.library, self.first_number, self.handle = library, first_number, c_void_p()
        self.require(library.privcall_open(byref(self.handle), library.v_image, None))
        size = c_size_t(len(model.PATTERN))
        self.require(library.v_load(self.handle, None, model.PATTERN, size, fault))
        self.require(library.privcall_lock(self.handle))

    def require(self, error):
        if error:
            sys.exit(self.library.privcall_error().decode())

    def close(self):
        self.library.privcall_close(self.handle)

    def invoke(self, number, call, words):
        sizes = [call.puts.get(i, 0) for i in range(6)]
        plan = struct.pack("<7Ii", *sizes, call.piece, call.error)
        self.require(self.library.v_plan(self.handle, None, plan, c_size_t(len(plan))))
        result = c_int64(-1)
        if call.is_by_number:
            array = (c_uint64 * len(words))(*(value for _, value in words))
            rest = [self.first_number + number, array, c_size_t(len(words)), None]
            error = self.library.privcall_invoke(self.handle, byref(result), *rest)
        else:
            rest = [c_type(value) for c_type, value in words]
            error = self.library[f"v_r{number}"](self.handle, byref(result), *rest)
        return model.Outcome(-error, result.value)

    def call(self, number, call):
        words, buffers, lengths, files = [], {}, {}, {}
        for i, kind in enumerate(call.kinds):
            if kind in INTEGERS:
                words.append((INTEGERS[kind], call.values[i]))
            elif kind == IN:
                address = ctypes.cast(call.values[i], c_void_p).value
                words += [(c_void_p, address), (c_size_t, len(call.values[i]))]
            elif kind == OUT:
                buffers[i] = ctypes.create_string_buffer(call.rooms[i] + 16)
                lengths[i] = c_size_t(call.rooms[i])
                words += [(c_void_p, ctypes.addressof(part[i])) for part in (buffers, lengths)]
            else:
                files[i] = os.memfd_create("argument")
                os.write(files[i], SKIPPED)
                os.pwrite(files[i], call.values.get(i, b""), len(SKIPPED))
                words.append((ctypes.c_int, files[i]))
        outcome = self.invoke(number, call, words)
        outcome.lengths = {i: length.value for i, length in lengths.items()}
        # The pattern has no zeros, so this is all that was written, within the room or past it.
        outcome.outputs = {i: buffer.raw.rstrip(b"\0") for i, buffer in buffers.items()}
        for i, file in files.items():
            if call.kinds[i] != FILE:
                outcome.outputs[i] = os.pread(file, len(model.PATTERN), len(SKIPPED))
            os.close(file)
        return outcome


def first_difference(vault, signatures, arguments, tally):
    rng = random.Random(arguments.seed)
    with contextlib.closing(vault):
        for count in range(arguments.calls):
            number = rng.randrange(len(signatures))
            call = model.random_call(rng, signatures[number])
            outcome, wanted = vault.call(number, call), model.expected(call)
            if outcome != wanted:
                return count + 1, f"{call}\ngave {outcome}\nnot {wanted}, or other bytes"
            tally[errno.errorcode.get(outcome.error, "other" if outcome.error else "success")] += 1
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--calls", type=int, default=2000)
    arguments = parser.parse_args()

    signatures = model.random_signatures(random.Random(arguments.seed), ROUTINES)
    with tempfile.TemporaryDirectory() as folder:
        library = build_library(arguments.build, signatures, Path(folder))
    tally = collections.Counter()
    if difference := first_difference(Vault(*library, 0), signatures, arguments, tally):
        sys.exit("call {}: {}".format(*difference))
    print("as the model says:", ", ".join(f"{count} {name}" for name, count in tally.most_common()))

    for fault, name in enumerate(FAULTS, 1):
        difference = first_difference(Vault(*library, fault), signatures, arguments, tally)
        if difference is None:
            sys.exit(f"missed a planted fault in {name}")
        print(f"found a planted fault in {name} at call {difference[0]}")


if __name__ == "__main__":
    main()
