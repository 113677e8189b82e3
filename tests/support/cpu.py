"""The CPU that the tests run on."""

import platform

CPU = platform.machine()
IS_X86 = CPU == "x86_64"
