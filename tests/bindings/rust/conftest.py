import pytest

from support.programs import SOURCE, run


@pytest.fixture(scope="session")
def cargo(build):
    """Runs scripts/cargo, which may have to wait for clippy."""
    env = {"PRIVCALL_BUILD": str(build)}
    return lambda *words: run([SOURCE / "scripts/cargo", *words], env=env, timeout=850)


@pytest.fixture(scope="session")
def programs(build, cargo):
    """The paths of `server`, `twin` and `api`."""
    cargo("build", "--quiet", "--all-features", "--examples")
    report = cargo("test", "--no-run", "--all-features", "--test", "api", "--color=never").stderr
    examples = build / "cargo/debug/examples"
    api = SOURCE / "bindings/rust" / report.rpartition("(")[2].rpartition(")")[0]
    return {"server": examples / "server", "twin": examples / "twin", "api": api}
