"""The crypto engine in SystemVerilog, under Verilator and Yosys."""

import json
import re
import shutil

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.verilog]


@pytest.fixture(scope="module")
def hardware(source):
    return source / "src/sealed" / "hardware"


@pytest.fixture(scope="module")
def measure(hardware, run, tmp_path_factory):
    command = [hardware / "evaluate", "--keep", tmp_path_factory.mktemp("engine")]

    def rows(*arguments):
        output = run([*command, *arguments], timeout=800).stdout
        return [json.loads(line) for line in output.splitlines()]

    return rows


def documented(source, heading):
    """The rows of the table in that section of the manual, by their first cell."""
    text = (source / "docs" / "sealed.md").read_text()
    section = text.split(f"## {heading}\n")[1].split("\n##")[0]
    rows = [line.strip("| ").split(" | ") for line in re.findall(r"^\| \d.*", section, re.M)]
    return {int(row[0]): row[1:] for row in rows}


@pytest.mark.parametrize("entries", [0, 1, 8])
def test_verilator_has_no_warning(hardware, run, entries):
    command = ["verilator", "--lint-only", "-Wall", f"-GENTRIES={entries}"]
    assert run([*command, "--top-module", "crypto_engine", *hardware.glob("*.sv")]).stderr == ""


def test_yosys_finds_no_latch_loop_or_undriven_wire(hardware, run):
    steps = (
        "hierarchy -top crypto_engine; proc; flatten; check -assert; select -assert-none t:*latch*"
    )
    assert run(["yosys", "-q", "-p", steps, *hardware.glob("*.sv")]).stderr == ""


@pytest.mark.thorough
def test_the_circuit_that_yosys_reads_gives_the_published_vector_in_three_cycles(hardware, run):
    inputs = "-set key 128'h84be85ce9804e94bec2802d4e0a488e9 -set tweak 64'h477d469dec0b8762"
    inputs += " -set block 64'hfb623599da6e8127 -set is_decrypt 0"
    proof = f"sat -seq 3 {inputs} -prove-skip 2 -prove result 64'hedf67ff370a483f2"
    output = run(["yosys", "-p", f"prep -top qarma64; {proof}", hardware / "qarma64.sv"]).stdout
    assert "no model found: SUCCESS" in output


def test_the_engine_equals_the_c_model_on_a_million_seeded_inputs(measure):
    [counts] = measure("compare")

    assert counts["encrypts"] + counts["decrypts"] == 1_000_000
    assert counts["cycles"] == counts["hits"] + 3 * (1_000_000 - counts["hits"])
    for kind in ("encrypts", "decrypts", "hits", "tampered", "illegal", "key_writes"):
        assert counts[kind] > 10_000
    assert counts["decrypts"] - counts["tampered"] > 100_000


def stores(addresses):
    return [f"clb e 3 0 3 {address:x} 5" for address in addresses]


@pytest.mark.parametrize(
    ("events", "hits"),
    [
        pytest.param([*stores([8]), "noise", "clb d 3 0 7 8 5"], 1, id="a load after its store"),
        pytest.param([*stores([8]), "clb k 3", *stores([8])], 0, id="its key was written"),
        pytest.param([*stores([8]), "clb k 2", *stores([8])], 1, id="another key was written"),
        pytest.param(stores([*range(8), 0, 8, 0, 1]), 2, id="the least recently used goes"),
    ],
)
def test_the_buffer_hits_as_the_paper_says(measure, tmp_path, events, hits):
    trace = tmp_path / "trace"
    trace.write_text("\n".join(events))
    assert measure("replay", trace)[0]["hits"] == hits


def test_a_count_ends_a_part_of_the_trace_and_the_buffer_stays_warm(measure, tmp_path):
    events = ["clb c 7", *stores([8, 16]), "clb c 1f", *stores([8]), "clb c 2"]
    (tmp_path / "trace").write_text("\n".join(events))
    parts = measure("replay", tmp_path / "trace")
    assert [part["instructions"] for part in parts] == [7, 31, 2]
    assert [part.get("cycles") for part in parts] == [None, 6, 1]


def test_a_bad_trace_is_refused_with_its_line(measure, tmp_path):
    (tmp_path / "trace").write_text("noise\nclb e 3 4 3 8 5\n")
    with pytest.raises(AssertionError, match="line 2 of the trace is not an event"):
        measure("replay", tmp_path / "trace")


@pytest.mark.guest
@pytest.mark.parametrize("sizes", ["8", pytest.param("1,2,4,16,32,64", marks=pytest.mark.thorough)])
def test_the_documented_hit_rate_is_the_examples(measure, build, source, run, tmp_path, sizes):
    images = [
        build / "src/sealed" / "riscv" / name for name in ("firmware-trace.elf", "example.elf")
    ]
    request = "0f0e0d0c0b0a09080706050403020100 work\n"
    trace = run([source / "src/sealed" / "riscv" / "run", *images], stdin=request).stdout
    table = documented(source, "Hit rate")

    for column, text in (0, trace), (2, re.sub(r"(?m)^clb . [04].*", "", trace)):
        (tmp_path / "trace").write_text(text)
        for row in measure("--entries", sizes, "replay", tmp_path / "trace"):
            percent = float(table[row["entries"]][column].rstrip("%"))
            assert row["hit_percent"] == pytest.approx(percent, abs=3)


@pytest.mark.thorough
def test_other_sizes_of_buffer_equal_the_model(measure):
    rows = measure("--entries", "0,1,3,32", "compare", "--count", "100000")
    assert [row["hits"] > 0 for row in rows] == [False, True, True, True]


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("decoder.sv", "privilege == MACHINE : is_privileged", "is_privileged : is_privileged"),
        ("decoder.sv", "2'b01 && rd == '0", "2'b01 && rd != 5'd1"),
        ("lookaside_buffer.sv", "forget_key && own_key == key_index", "forget_key && own_key == 0"),
        ("crypto_engine.sv", "has_answer && !tampered ?", "has_answer ?"),
    ],
)
def test_the_comparison_catches_a_broken_rule(hardware, run, tmp_path, file, right, wrong):
    broken = shutil.copytree(hardware, tmp_path / "hardware")
    shutil.copytree(hardware.parent / "cipher", tmp_path / "cipher")
    (broken / file).write_text((broken / file).read_text().replace(right, wrong))
    assert "differs" in run([broken / "evaluate", "compare"], check=False, timeout=400).stderr


@pytest.mark.thorough
def test_the_documented_area_is_what_yosys_gives(measure, source):
    table = documented(source, "Area")
    for row in measure("--entries", "0,8", "area"):
        luts, flip_flops = (int(cell.replace(",", "")) for cell in table[row["entries"]][:2])
        assert row["luts"] == pytest.approx(luts, rel=0.05)
        assert (row["flip_flops"], row["latches"]) == (flip_flops, 0)
