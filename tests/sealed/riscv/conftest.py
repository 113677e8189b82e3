"""The emulator and the C model, for the tests of the firmware and of its example."""

import ctypes

import pytest

WORD = ctypes.c_uint64


class Model:
    """src/sealed/cipher, built for this machine. A key is its upper half, then its lower half."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.library.qarma_seal.restype = WORD
        self.library.qarma_unseal.restype = ctypes.c_bool

    def seal(self, key, value, tweak, start=0, end=7):
        return self.library.qarma_seal((WORD * 2)(*key), WORD(value), WORD(tweak), start, end)

    def unseal(self, key, word, tweak, start=0, end=7):
        """None means tampering."""
        value = WORD()
        arguments = (WORD * 2)(*key), WORD(word), WORD(tweak), start, end, ctypes.byref(value)
        return value.value if self.library.qarma_unseal(*arguments) else None


@pytest.fixture(scope="session")
def model(build):
    return Model(build / "tests/folders/sealed/riscv/model.so")


@pytest.fixture(scope="session")
def boot(build, source, run):
    """Runs a kernel, given by its path in the build folder, until it powers off."""

    def boot(kernel, *options, firmware="firmware", line=""):
        images = build / f"src/sealed/riscv/{firmware}.elf", build / f"{kernel}.elf"
        command = [source / "src/sealed/riscv/run", *images, *options]
        return run(command, stdin=f"{line}\n", check=False, timeout=60)

    return boot
