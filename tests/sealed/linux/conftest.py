import pytest

from support.programs import SOURCE, run

SECONDS_FOR_A_KERNEL = 1800


@pytest.fixture(scope="session")
def kernels(build):
    """Builds the named kernels, unless they are up to date. Gives the folder that has them."""

    def kernels(*names):
        command = [SOURCE / "src/sealed/linux/build", build, *names]
        run(command, timeout=SECONDS_FOR_A_KERNEL * len(names))
        return build / "sealed-linux"

    return kernels
