"""The example kernel. Each stray access has its way with the unsealed build, and not the sealed."""

import pytest

pytestmark = [pytest.mark.guest, pytest.mark.slow]

KEY = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03
SIGN_BLOCKS, CONTEXT_WORDS, STOPPED = 10000, 31, 3
MASK = 2**64 - 1
BROKEN_CHAIN = "kernel: stopped by a changed context in thread 2"
WILD_JUMP = "kernel: stopped by exception 1"


def speck_round(x, y, key):
    x = ((x >> 8 | x << 56) + y & MASK) ^ key
    return x, (y << 3 | y >> 61) & MASK ^ x


def tag(key):
    (schedule, round_key), round_keys, x, y = key, [], 0, 0
    for number in range(32):
        round_keys.append(round_key)
        schedule, round_key = speck_round(schedule, round_key, number)
    for round_key in round_keys * SIGN_BLOCKS:
        x, y = speck_round(x, y, round_key)
    return f"tag {x:x} {y:x}"


def numbers(lines, label):
    found = (line.removeprefix(label).split() for line in lines if line.startswith(label))
    return [tuple(int(number, 16) for number in row) for row in found]


def memory(lines):
    return [word for _, word in numbers(lines, "stray read")]


@pytest.fixture
def play(boot):
    def play(kernel, scenario, status=0, **options):
        line = f"{KEY[0]:016x}{KEY[1]:016x} {scenario}"
        result = boot(f"src/sealed/riscv/{kernel}", line=line, **options)
        assert result.returncode == status, result
        return result.stdout.splitlines()

    return play


both_builds = pytest.mark.parametrize("kernel", ["example-unsealed", "example"])


@both_builds
def test_honest_work_gives_the_same_answers(play, kernel):
    assert play(kernel, "work") == ["read", "refused", tag(KEY)]


@both_builds
def test_a_thread_keeps_its_registers_through_interrupts(play, kernel):
    assert play(kernel, "let-count") == []


@pytest.mark.parametrize(
    ("scenario", "gain"),
    [
        ("overwrite-return-address", "reached forbidden code"),
        ("overwrite-function-pointer", "reached forbidden code"),
        ("swap-function-pointers", "erased"),
    ],
)
def test_a_changed_code_pointer_leads_nowhere(play, scenario, gain):
    assert play("example-unsealed", scenario)[-1] == gain
    assert play("example", scenario, STOPPED)[-1] == WILD_JUMP


@pytest.mark.parametrize(
    "scenario", ["overwrite-uid", "overwrite-switch", "swap-uids", "overwrite-key"]
)
def test_a_changed_field_stops_the_kernel_at_its_address(play, scenario):
    gain = tag((0, 0)) if scenario == "overwrite-key" else "erased"
    assert play("example-unsealed", scenario)[-1] == gain
    lines = play("example", scenario, STOPPED)
    ((failed,),) = numbers(lines, "kernel: stopped by a failed check at")
    assert failed in dict(numbers(lines, "stray write"))


def test_the_key_is_nowhere_in_memory(play):
    unsealed, sealed = (memory(play(k, "read-memory")) for k in ("example-unsealed", "example"))
    assert all(unsealed.count(half) >= 2 for half in KEY), "its field, and the signer's context"
    assert len(sealed) >= len(unsealed)
    pieces = {half >> shift & 0xFFFFFFFF for half in KEY for shift in (0, 32)}
    assert not pieces & {word >> shift & 0xFFFFFFFF for word in sealed for shift in (0, 32)}


def test_a_changed_interrupt_context_is_not_resumed(play):
    assert play("example-unsealed", "overwrite-context")[-1] == "the worker's registers changed"
    assert play("example", "overwrite-context", STOPPED)[-1] == BROKEN_CHAIN


def test_the_chain_covers_each_word_of_a_context(play):
    for place in range(CONTEXT_WORDS):
        assert play("example", f"overwrite-context {place}", STOPPED)[-1] == BROKEN_CHAIN


def test_each_thread_has_its_own_keys_stored_under_the_master_key(play, model):
    control = play("example-unsealed", "show-thread-keys")
    assert set(numbers(control, "shell marks")) == set(numbers(control, "worker marks"))

    lines = play("example", "show-thread-keys")
    first, after_a_switch = numbers(lines, "shell marks")
    (worker,) = set(numbers(lines, "worker marks"))
    assert first == after_a_switch
    assert len({*first, *worker}) == 4
    keys = numbers(lines, "shell key")
    assert tuple(model.seal(key, 0, 0) for key in keys) == first
    assert memory(lines)
    assert not {half for key in keys for half in key} & set(memory(lines))


@both_builds
def test_an_old_word_at_the_same_address_is_still_accepted(play, kernel):
    before, _, after = play(kernel, "replay-uid")
    assert (before, after) == ("refused", "erased")


def test_two_contexts_cannot_be_joined_at_an_equal_register(play):
    assert play("example-unsealed", "splice-contexts") == ["the worker's registers changed"]
    assert play("example", "splice-contexts", STOPPED)[-1] == BROKEN_CHAIN


def test_the_trace_shows_the_chain_and_each_keys_use(play):
    lines = play("example", "let-count", firmware="firmware-trace")
    assert lines[0].endswith("protects nothing")
    assert {row[0] for row in numbers(lines, "clb e")} == {0, 1, 2, 3, 4}
    assert {row[0] for row in numbers(lines, "clb k")} == {1, 4}
    for label in "clb e 4 0 7", "clb d 4 0 7":
        tweaks, values = zip(*numbers(lines, label)[-CONTEXT_WORDS:], strict=True)
        assert 0x8040_0000 <= tweaks[0] < 0x8060_0000
        assert values[-1] == 0 and len(set(tweaks)) == CONTEXT_WORDS > len(set(values))


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("12g4 work", "not a key"),
        ("0" * 33 + " work", "not a key"),
        ("0" * 32 + " wor", "no such scenario"),
        ("0" * 32 + " " + "w" * 32, "too long"),
        ("0" * 32 + " overwrite-context 31", "from 0 to 30"),
    ],
)
def test_a_bad_line_gets_its_cause_and_the_choices(boot, line, problem):
    result = boot("src/sealed/riscv/example", line=line)
    assert result.returncode == 1
    assert problem in result.stdout
    assert "swap-uids" in result.stdout
