"""The TLS benchmark's report is whole and its arithmetic right. No test here looks at a time."""

import json
import os
import re
import socket
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.programs import run

pytestmark = pytest.mark.long

LAYOUTS = ["pinned", "unpinned"]
SIZES = ["1", "5", "20", "50", "100", "500"]
SESSION_SIZES = [0, 1, 2, 4, 8, 16, 32, 64, 128]
CASES = {
    "handshakes": [[key, layout] for key in ["RSA-2048", "P-256"] for layout in LAYOUTS],
    "connections": [
        [key, kind] for key in ["RSA-2048", "P-256"] for kind in ["without TLS", "with TLS"]
    ],
    "round-robin": [["10"], ["100"]],
    "signatures": [[layout, pace] for layout in LAYOUTS for pace in ["dense", "sparse"]],
    "pkcs11": [[key, layout] for key in ["RSA-2048", "P-256"] for layout in LAYOUTS],
    "files": [[mode, size] for mode in ["keep-alive", "new each time"] for size in SIZES],
}
# Each table, in order: its experiment, its measure and its subjects.
TABLES = {
    "rates": ("handshakes", "per_second", ["Linked", "Service", "SoftHSM"]),
    "cpu": ("handshakes", "server_us", ["Linked", "Service", "SoftHSM"]),
    "connections": ("connections", "per_second", ["Linked"]),
    "tasks": None,
    "signatures": ("signatures", "us", ["Linked"]),
    "pkcs11": ("pkcs11", "us", ["Linked", "Service", "SoftHSM"]),
    "round-robin": ("round-robin", "us", ["Linked"]),
    "loading": None,
    "files": ("files", "us", ["Linked"]),
    "session rates": None,
    "session cpu": None,
}


@pytest.fixture(scope="module")
def measure(source):
    return [sys.executable, source / "bench/tls/measure.py"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return tmp_path_factory.mktemp("bench-tls")


@pytest.fixture(scope="module")
def scratch():
    """Not among pytest's folders, which the user that PostgreSQL runs as cannot enter."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o711)
        yield Path(folder)


@pytest.fixture(scope="module")
def tables(measure, build, output, scratch):
    command = [*measure, build, "--quick", "--output", output]
    text = run(command, env={"TMPDIR": str(scratch)}, timeout=600).stdout
    found = []
    for block in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        names, _, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
        found.append([dict(zip(names, row, strict=True)) for row in rows])
    return dict(zip(TABLES, found, strict=True))


@pytest.fixture(scope="module")
def turns(tables, output):
    return json.loads((output / "turns.json").read_text())


def numbers(cell):
    return [float(number) for number in re.findall(r"[\d.]+", cell.replace(",", ""))]


def assert_is_ratio(cell, case, measure, subject, baseline):
    ratios = [each[subject][measure] / each[baseline][measure] for each in case["rounds"]]
    median, lower, upper = numbers(cell)
    assert median == pytest.approx(statistics.median(ratios), abs=0.00051)
    assert min(ratios) - 0.006 <= lower <= median + 0.006
    assert max(ratios) + 0.006 >= upper >= median - 0.006


@pytest.mark.parametrize("name", [name for name, layout in TABLES.items() if layout])
def test_each_row_has_the_medians_and_ratios_of_its_turns(tables, turns, name):
    part, measure, subjects = TABLES[name]
    assert [list(row.values())[: len(CASES[part][0])] for row in tables[name]] == CASES[part]
    for row, case in zip(tables[name], turns[part], strict=True):
        for subject in ["Plain", *subjects]:
            median = statistics.median(each[subject.lower()][measure] for each in case["rounds"])
            assert numbers(row[subject]) == [pytest.approx(median, abs=0.51)]
        for subject in subjects:
            assert_is_ratio(row[f"{subject} / plain"], case, measure, subject.lower(), "plain")


def test_loading_compares_with_plain_keys_and_with_a_tenth_as_many(tables, turns):
    expected = {
        "10 linked / 10 plain": ("few linked", "few plain"),
        "100 linked / 100 plain": ("many linked", "many plain"),
        "100 linked / 10 linked": ("many linked", "few linked"),
    }
    assert [row["Keys"] for row in tables["loading"]] == list(expected)
    for row in tables["loading"]:
        assert_is_ratio(row["Ratio"], turns["loading"][0], "ms", *expected[row["Keys"]])


def test_every_table_ends_with_a_ratio_to_its_baseline(tables):
    headings = {list(row)[-1] for table in tables.values() for row in table}
    last = "pkey" if "pkey" in tables["session cpu"][0] else "debug"
    of_sessions = {f"{last} / plain", f"Plain / {last}"}
    assert headings == {"Linked / plain", "Linked / workers", "Ratio", *of_sessions}


def test_session_keys_are_compared_with_plain_nginx_at_each_size(tables, turns):
    kinds = [*(f"{size} KB" for size in SESSION_SIZES), "RSA-2048 handshake", "P-256 handshake"]
    names = [[version, kind] for version in ["1.2", "1.3"] for kind in kinds]
    rows = zip(tables["session rates"], tables["session cpu"], turns["session-keys"], strict=True)
    for name, (rates, times, case) in zip(names, rows, strict=True):
        assert [rates["TLS"], rates["Case"]] == [times["TLS"], times["Case"]] == name
        for subject in {"process", "debug", *case["rounds"][0]} - {"plain"}:
            assert_is_ratio(rates[f"{subject} / plain"], case, "per_second", subject, "plain")
            assert_is_ratio(times[f"Plain / {subject}"], case, "server_us", "plain", subject)


def test_each_record_of_a_request_is_one_call_to_the_vault(tables):
    """The answer's header takes a file of 16 KB into a second record."""
    calls = [float(row["Vault calls"]) for row in tables["session cpu"] if "KB" in row["Case"]]
    assert calls == [2 + size // 16 for size in SESSION_SIZES] * 2


def test_the_tasks_are_those_of_one_server_and_its_helpers(tables):
    assert [row["State"] for row in tables["tasks"]] == ["idle", "after handshakes"]
    for row in tables["tasks"]:
        assert int(row["Plain"]) == 5 < int(row["In processes"]) <= int(row["Linked"])
        assert float(row["Linked / workers"]) == int(row["Linked"]) / 4


def test_subjects_take_turns_at_going_first(turns):
    for case in (case for part in turns.keys() - {"tasks"} for case in turns[part]):
        first, second, *_ = (list(each) for each in case["rounds"])
        assert second == first[1:] + first[:1]


def test_the_server_side_includes_whatever_holds_the_key(turns):
    for each in (each for case in turns["handshakes"] for each in case["rounds"]):
        for subject in ["linked", "service", "softhsm"]:
            assert 0 < each[subject]["helper_us"] < each[subject]["server_us"]


def test_the_plot_shows_every_size_and_both_keys(tables, output):
    labels = {
        text.strip() for text in ElementTree.parse(output / "tls-files.svg").getroot().itertext()
    }
    assert {*SIZES, "plain key", "linked key"} <= labels


def test_no_key_and_no_server_is_left(tables, scratch):
    assert list(scratch.iterdir()) == []
    assert os.fspath(scratch) not in run(["ps", "-eww", "-o", "args"]).stdout


def test_the_client_counts_no_handshake_that_the_server_refuses(build):
    alert = bytes([21, 3, 3, 0, 2, 2, 40])
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(60)
        command = [build / "bench/tls/bench-tls-client", str(listener.getsockname()[1]), "10"]
        client = pool.submit(run, command, check=False)
        with listener.accept()[0] as connection:
            connection.sendall(alert)
            result = client.result()
    assert (result.returncode, result.stdout) == (1, "")
    assert "the server sent an alert" in result.stderr


def test_a_plain_key_cannot_pass_for_a_linked_one(build, tmp_path):
    load = build / "bench/tls/bench-tls-load"
    run([load, "make", tmp_path, "1"])
    (tmp_path / "0.plain").replace(tmp_path / "0.linked")
    result = run([build / "bin/privcall", "run", load, "linked", tmp_path, "1"], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "did not go to the privcall provider" in result.stderr


def test_a_folder_with_no_build_gets_the_command_that_makes_one(measure, tmp_path):
    result = run([*measure, tmp_path], check=False)
    assert result.returncode == 2
    assert "make bench-tls" in result.stderr
