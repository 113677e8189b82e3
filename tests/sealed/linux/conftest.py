import signal

import pytest

from support.programs import SOURCE, run

SECONDS_FOR_A_KERNEL = 1800


@pytest.fixture(scope="session")
def kernels(build):
    """Builds the named kernels, unless they are up to date. Gives the folder that has them."""

    def kernels(*names):
        command = [SOURCE / "src/sealed/linux/build", build, *names]
        # The builds have a time-out of their own, and take longer than a test may.
        seconds_left = signal.alarm(0)
        run(command, timeout=SECONDS_FOR_A_KERNEL * len(names))
        signal.alarm(seconds_left)
        return build / "sealed-linux"

    return kernels
