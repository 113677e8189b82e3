"""The counts of bench/sealed/linux add up, and come out the same on each run."""

import json
import sys

import pytest

pytestmark = [pytest.mark.guest, pytest.mark.verilog, pytest.mark.slow, pytest.mark.thorough]

SEALED = ["return-addresses", "function-pointers", "data", "full"]
MISS_CYCLES = 3


@pytest.fixture(scope="module")
def count(kernels, build, source, run, tmp_path_factory):
    kernels("unsealed", *SEALED)

    def count(*workloads, check=True):
        file = tmp_path_factory.mktemp("cost") / "counts.json"
        script = source / "bench/sealed/linux/count_cost.py"
        command = [sys.executable, script, "--json", file, build, *workloads]
        result = run(command, check=check, timeout=600)
        return result, json.loads(file.read_text()) if file.exists() else None

    return count


@pytest.fixture(scope="module")
def whole_run(count):
    return count()


@pytest.fixture(scope="module")
def counts(whole_run):
    return whole_run[1]


def test_each_kernel_runs_the_same_rounds_of_every_workload(counts):
    rounds = [{name: c["rounds"] for name, c in kernel.items()} for kernel in counts.values()]
    assert len(rounds[0]) == 18
    assert rounds == [rounds[0]] * 5


def test_only_the_sealed_kernels_seal(counts):
    def total(kernel):
        return sum(c["operations"] for c in counts[kernel].values())

    assert total("unsealed") == 0
    assert all(0 < total(kernel) < total("full") for kernel in SEALED[:-1])


def test_each_operation_is_one_instruction_and_a_hit_or_a_miss(counts):
    for kernel in counts.values():
        for c in kernel.values():
            assert c["hits"] <= c["operations"] < c["instructions"] - c["key_writes"]
            assert c["cycles"] == c["hits"] + MISS_CYCLES * (c["operations"] - c["hits"])
            assert c["cycles_without_buffer"] == MISS_CYCLES * c["operations"]


def test_the_firmwares_instructions_are_left_out(counts):
    """The firmware takes thousands for an operation, and the code round one takes a few."""
    for name, plain in counts["unsealed"].items():
        full = counts["full"][name]
        added = full["instructions"] - plain["instructions"]
        assert abs(added) < 50 * full["operations"], name
        # Clang makes a shorter loop of select when function pointers are sealed.
        assert added > 0 or name == "select", name


def test_the_report_gives_the_mean_beside_the_papers_figures(whole_run):
    result, counts = whole_run
    ratios = [
        (c["instructions"] - c["operations"] + c["cycles"]) / plain["instructions"]
        for c, plain in zip(counts["full"].values(), counts["unsealed"].values(), strict=True)
    ]
    assert result.stdout.startswith("Counts, not times.")
    assert f" {sum(ratios) / len(ratios) - 1:.1%} | 2.5% (LMbench)" in result.stdout
    assert "51.7% (UnixBench)" in result.stdout


def test_the_counts_are_the_same_under_new_keys(count):
    workloads = "null-call", "pipe", "fork-exit"
    (_, first), (_, second) = count(*workloads), count(*workloads)
    assert tuple(first["full"]) == workloads
    assert first == second


def test_an_unknown_workload_is_refused(count):
    result, counts = count("no-such-workload", check=False)
    assert (result.returncode, counts) == (1, None)
    assert "an unknown workload" in result.stderr
