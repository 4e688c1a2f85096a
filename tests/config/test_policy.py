import itertools
import random
import string
from contextlib import suppress
from fnmatch import fnmatchcase

import pytest

from gpuwarden.errors import ConfigError
from gpuwarden.model import Gpu, Owner, Process, ProcessKind, Workload
from gpuwarden.policy import file as policy_module
from gpuwarden.policy.file import load_policy
from gpuwarden.policy.matching import Matcher
from gpuwarden.units import GIB

WEEK, HOUR = 7 * 86400, 3600
SAMPLE = """\
defaults:
  compute_mode: exclusive_process
  max_users: 1
  idle_limit: 30m
overrides:
  - match: {gpus: [0, 1]}
    compute_mode: default
  - match: {users: [inference], commands: ["triton*"]}
    time_limit: none
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        (tmp_path / "policy.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_policy(str(tmp_path / "policy.yml"))

    return write_and_load


def limits(policy, user="ada", command="python", kind=ProcessKind.COMPUTE, memory=GIB, scheduler="", gpu=0):
    owner = Owner(1234, user, command, workload=Workload(scheduler))
    return policy.for_process(Gpu(gpu), Process(1, kind, owner, memory))


def test_built_in_limits_and_exemptions(load):
    policy = load("")
    assert policy.for_gpu(Gpu(0)) == (None, None)
    assert limits(policy) == limits(policy, kind=ProcessKind.MPS_CLIENT) == (WEEK, HOUR)
    assert limits(policy, memory=GIB - 1) == limits(policy, memory=None) == (WEEK, None)
    assert limits(policy, kind=ProcessKind.GRAPHICS) == limits(policy, kind=ProcessKind.MPS_SERVER) == (None, None)
    assert limits(policy, scheduler="slurm") == (None, HOUR)
    assert limits(load("defaults: {time_limit: 7d}"), scheduler="slurm") == (WEEK, HOUR)


def test_later_entries_win_and_every_part_of_a_match_counts(load):
    policy = load(SAMPLE + "  - {match: {gpus: 1, users: infer*}, time_limit: 90}")
    assert [policy.for_gpu(Gpu(index)) for index in (1, 2)] == [("default", 1), ("exclusive_process", 1)]
    assert limits(policy, "inference", "tritonserver") == (None, 1800)
    assert limits(policy, "inference", "python") == limits(policy, "ada", "tritonserver") == (WEEK, 1800)
    assert limits(policy, "inference", "tritonserver", gpu=1).time == 90


@pytest.mark.parametrize(
    "match, matches",
    [
        ("hosts: [NODE7]", True),
        ("hosts: ['node*.lab']", True),
        ("hosts: [node70]", False),
        ("users: [1234]", True),
        ("users: [no]", True),
        ("users: [No]", False),
        ("users: []", False),
        ("commands: [a-very-long-program-name]", True),
        ("commands: [a-very-long-program*]", True),
        ("commands: [a-very]", False),
    ],
)
def test_matches(load, monkeypatch, match, matches):
    monkeypatch.setenv("GPUWARDEN_HOSTNAME", "node7.lab")
    policy = load(f"overrides: [{{match: {{{match}}}, time_limit: 5}}]")
    assert (limits(policy, user="no", command="a-very-long-pro").time == 5) == matches


def test_a_gpu_can_be_matched_by_uuid(load):
    policy = load("overrides: [{match: {gpus: [GPU-AB*]}, max_users: 2}]")
    assert [policy.for_gpu(Gpu(0, uuid)).max_users for uuid in ("GPU-ab12", "GPU-cd34")] == [2, None]


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.replace("none", "null"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("defaults", "Defaults")
        .replace("exclusive_process", "EXCLUSIVE_PROCESS")
        .replace("none", "None"),
        SAMPLE.replace("max_users: 1", "max-users: '1'\n  time_limit:").replace("30m", "30 M") + "  -\n",
        SAMPLE.replace("max_users: 1", "<<: {max_users: 1, idle_limit: 1}"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, saved):
    assert load(saved).rules == load(SAMPLE).rules


@pytest.mark.parametrize("text", ["# nothing yet\n", "---\n", "defaults:\noverrides:\n", "defaults: {}\noverrides: []"])
def test_empty_sections_mean_the_built_in_defaults(load, text):
    assert limits(load(text)) == (WEEK, HOUR)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    "text, message",
    [
        ("default: {}", ":1: default: unknown key; expected one of defaults, overrides"),
        ("defaults:\n  time_limt: 1h", ":2: defaults.time_limt: unknown key"),
        ("defaults: {time_limit: soon}", "defaults.time_limit: 'soon' is not a duration"),
        ("defaults: {time_limit: -1h}", "'-1h' is not a duration"),
        ("defaults: {idle_limit: 0}", "defaults.idle_limit: a limit of 0"),
        ("defaults: {idle_memory: [1]}", "defaults.idle_memory: expected a single value"),
        ("defaults: {max_users: 1.5}", "defaults.max_users: '1.5' is not a whole number"),
        ("defaults: {compute_mode: shared}", "'shared' is not one of default, exclusive_process, prohibited"),
        ("defaults: {max_users: 1, Max_Users: 2}", "defaults.Max_Users: given twice"),
        ("overrides: [{time_limit: 1h}]", "overrides[0]: needs a `match`"),
        ("overrides: [{match: {user: a}}]", "overrides[0].match.user: unknown key"),
        ("overrides: [{match: {users: a}, max_users: 1}]", "overrides[0].max_users: describes a GPU"),
        ("overrides: [{match: {gpus: 0-3}}]", "overrides[0].match.gpus: '0-3' is not a GPU index"),
        ("overrides:\n- match:\n    users: a, b", "'a, b' is one name"),
        ("- 1", "expected `key: value` pairs"),
        ("defaults:\n\tgrace: 1h", "such as a tab"),
        ("defaults: [", "not valid YAML"),
        (b"defaults: \xff", "not UTF-8 text"),
        pytest.param("#" * 300_000, "larger than the limit of 256 KiB", id="large"),
        pytest.param("[" * 100_000, "nested deeper than the limit", id="deep"),
        pytest.param(BOMB, "with aliases expanded", id="bomb"),
        pytest.param(f"x: [&a {'a' * 100_000}{',*a' * 49_000}]", "1 MiB of text, with aliases expanded", id="alias"),
        pytest.param(f"defaults: {{max_users: {'9' * 5000}}}", "is not a whole number from 1 to", id="digits"),
        pytest.param(f"overrides: [{{match: {{users: {'a' * 256}}}}}]", "limit of 255 characters", id="name"),
        pytest.param(
            f"overrides: [{{match: {{users: {[f'{n}*' for n in range(1001)]}}}}}]", "limit of 1000", id="globs"
        ),
        ("defaults: {on_runaway: kill}", "'kill' is not one of alert, end"),
        ("defaults: {grace: 0}", "defaults.grace: owners need time"),
        ("defaults: {grace: none}", "defaults.grace: owners need time"),
        ("defaults: &self {<<: *self}", "with aliases expanded"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=r"^\S+/policy\.yml") as error:
        load(text)
    assert message in str(error.value)
    assert "\n" not in str(error.value) and len(str(error.value)) < 600


def test_only_on_runaway_end_gives_a_grace(load):
    policy = load("overrides: [{match: {users: [a, b]}, on_runaway: End}, {match: {users: b}, grace: 1h}]")
    assert [policy.grace(Gpu(0), Owner(1234, user), None) for user in "abc"] == [1800, HOUR, None]


def test_the_matcher_agrees_with_trying_every_glob():
    chance, globs, names = random.Random(5), ["a", "b", "ab", "a*", "*b", "?", "[ab]c", "*"], ["", "a", "b", "ab", "bc"]
    for _ in range(300):
        matches = [
            {key: chance.sample(globs, chance.randrange(3)) for key in chance.sample("xyz", chance.randrange(4))}
            for _ in range(chance.randrange(6))
        ]
        given = {key: chance.sample(names, chance.randrange(3)) for key in "xyz"}
        expected = [
            all(any(n and fnmatchcase(n, glob) for n in given[key] for glob in match[key]) for key in match)
            for match in matches
        ]
        assert Matcher(matches).find(given.get) == sum(found << bit for bit, found in enumerate(expected))


def test_a_policy_with_45000_names(load):
    names = ["".join(letters) for letters in itertools.product(string.ascii_letters, repeat=3)][:45_000]
    policy = load(f"overrides: [{{match: {{users: [{','.join(names)}]}}, time_limit: 5}}]")
    assert {limits(policy, user).time for user in names[-5000:]} == {5}
    assert limits(policy, "stranger").time == WEEK


def test_a_long_chain_of_merges_is_refused(load):
    chain = "".join(f"- &m{n} {{<<: *m{n - 1}}}\n" for n in range(1, 2000))
    with pytest.raises(ConfigError, match="limit"):
        load(f"overrides:\n- &m0 {{match: {{}}}}\n{chain}")


def test_a_damaged_file_gives_a_policy_or_a_clear_error(load):
    chance, loaded = random.Random(3), 0
    for _ in range(400):
        text = list(SAMPLE)
        for _ in range(chance.randrange(1, 4)):
            text[chance.randrange(len(text))] = chance.choice([*"[]{}:,-*&!?'\"#\n\t\0 0x\xe9", "", "<<: ", "!!int "])
        with suppress(ConfigError):
            assert len(limits(load("".join(text)))) == 2
            loaded += 1
    assert 0 < loaded < 400


def test_the_flag_then_the_variable_then_the_default_path(tmp_path, monkeypatch):
    flag, variable, default = (str(tmp_path / name) for name in "abc")
    monkeypatch.setattr(policy_module, "DEFAULT_FILE", default)
    monkeypatch.delenv("GPUWARDEN_POLICY_FILE", raising=False)
    assert load_policy().file is None
    for name in "abc":
        (tmp_path / name).touch()
    assert load_policy().file == default
    monkeypatch.setenv("GPUWARDEN_POLICY_FILE", variable)
    assert (load_policy().file, load_policy(flag).file) == (variable, flag)
