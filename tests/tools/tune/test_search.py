"""`tenon tune`, on a target whose candidates' speeds and faults are known (dial.cc)."""

import signal
import tomllib

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon
from support.remote import remote

FAST = {"effort": 1, "quirk": 0}


@pytest.fixture
def tenon(tenon, tmp_path):
    folder = tenon.binary.parent.parent / "tests/tools/tune" / "plugins"
    assert folder.exists(), "run `make test`, which builds the dial target"
    (tmp_path / "scratch").mkdir()
    tenon.environment |= {"TENON_PLUGIN_PATH": str(folder), "TMPDIR": str(tmp_path / "scratch")}
    return tenon


def save_model(tenon, *sizes):
    """One Neg for each size, which may be a dim's name."""
    inputs = {f"x{i}": random_tensor(1) for i in range(len(sizes))}
    model = make_model(
        [node("Neg", [name], [f"minus {name}"], name=f"negate {name}") for name in inputs],
        inputs,
        [f"minus {name}" for name in inputs],
        shapes={name: [size] for name, size in zip(inputs, sizes, strict=True)},
    )
    onnx.save(model, tenon.directory / "negations.onnx")


def target(*candidates):
    return "--target", f"dial -candidates={','.join(map(str, candidates))}"


def tune(*candidates):
    """The arguments. Every search here ends by running out of candidates."""
    return "tune", "negations.onnx", "-o", "found.toml", "--budget", "1h", *target(*candidates)


def records(tenon):
    file = tomllib.loads((tenon.directory / "found.toml").read_text())
    assert file["tenon-tuning"] == 1
    return {record["problem"]: record.get("parameters") for record in file.get("record", [])}


def take_builds(tenon):
    """Returns each kernel's size, effort and quirk since the last call."""
    log = tenon.directory / "builds"
    builds = [tuple(line.split()) for line in log.read_text().splitlines()]
    log.unlink()
    return builds


def test_the_hottest_kernel_is_first_and_another_model_reuses_its_record(tenon):
    save_model(tenon, 500, 20000)
    process = tenon.ok(*tune(400, 20, 1))
    assert records(tenon) == {"negate 20000": FAST, "negate 500": FAST}
    tried = [size for size, effort, _ in take_builds(tenon) if effort == "20"]
    assert tried == ["20000", "500"]
    assert "Tried 6 candidates; found.toml has 2 records" in process.stdout
    assert "The model takes" in process.stdout
    assert not list((tenon.directory / "scratch").iterdir())

    save_model(tenon, 77, 500)
    process = tenon.ok("compile", "negations.onnx", "--tuning", "found.toml", *target(400, 20, 1))
    assert "Used 1 of 2 tuning records" in process.stderr
    assert take_builds(tenon) == [("77", "100", "none"), ("500", "1", "none")]
    inputs = {"x0": random_tensor(77), "x1": random_tensor(500)}
    np.testing.assert_equal(run_tenon(tenon, "negations.tenon", inputs)["minus x1"], -inputs["x1"])


def test_slower_candidates_leave_no_record_and_are_not_tried_again(tenon):
    save_model(tenon, 500)
    assert "Tried 2 candidates" in tenon.ok(*tune(160, 900)).stdout
    assert records(tenon) == {"negate 500": None}
    assert "Tried 1 candidate;" in tenon.ok(*tune(160, 900, 1)).stdout
    assert records(tenon) == {"negate 500": FAST}


def test_other_threads_start_the_search_afresh(tenon):
    save_model(tenon, 500)
    for threads, tried in ((1, 1), (1, 0), (2, 1)):
        assert f"Tried {tried} candidate" in tenon.ok(*tune(900), "--threads", threads).stdout


@pytest.mark.parametrize(
    ("quirk", "message"),
    [
        ("refusal", "the dial is stuck"),
        ("wrong", "its result is wrong: in 'y', 1 of 500 elements differ"),
        ("idle", "its result is wrong: in 'y', 500 of 500 elements differ"),
        ("crash", "it crashed while trying candidate 2: Segmentation fault"),
        ("hang", "it hung while trying candidate 2"),
    ],
)
def test_a_faulty_candidate_costs_only_itself(tenon, quirk, message):
    save_model(tenon, 500)
    process = tenon.ok(*tune(900, quirk, 10), "--timeout", "3s" if quirk == "hang" else "1m")
    assert message in process.stderr
    assert process.stderr.count("left out") == 1
    assert records(tenon) == {"negate 500": {"effort": 10, "quirk": 0}}


@pytest.mark.parametrize(
    ("quirk", "number"), [("interrupt", signal.SIGINT), ("kill", signal.SIGKILL)]
)
def test_a_second_run_goes_on_from_an_interrupted_one(tenon, quirk, number):
    save_model(tenon, 500)
    # The first trial takes the three at the start and the three that are nearest to the default.
    command = tune(10, 301, 302, 303, 304, 305, quirk)
    assert tenon(*command).returncode == -number
    assert records(tenon) == {"negate 500": {"effort": 10, "quirk": 0}}
    if number == signal.SIGINT:
        assert not list((tenon.directory / "scratch").iterdir())
    take_builds(tenon)

    assert "Tried 1 candidate;" in tenon.ok(*command).stdout
    assert {effort for _, effort, _ in take_builds(tenon)} == {"100", "10", "1"}
    assert records(tenon)["negate 500"]["effort"] == 1


def test_a_record_that_loses_in_the_whole_model_is_dropped(tenon):
    save_model(tenon, 500, 500)
    process = tenon.ok(*tune("slow-in-model"))
    assert "times as fast" in process.stderr
    assert "faster in the whole model" in process.stderr
    assert records(tenon) == {"negate 500": None}


def test_a_record_that_changes_the_models_outputs_is_withdrawn(tenon):
    save_model(tenon, 500, 500)
    process = tenon(*tune("wrong-in-model"))
    assert process.returncode == 1
    assert "its outputs differ from the untuned model's: in 'minus x0'" in process.stderr
    assert records(tenon) == {"negate 500": None}


def test_tuning_keeps_a_files_comments(tenon):
    save_model(tenon, 500)
    file = tenon.directory / "found.toml"
    file.write_text("# For the camera.\n")
    tenon.ok(*tune(400))
    file.write_text(file.read_text().replace("\ntried", "\n# Try more.\nby = 'me'\ntried"))
    tenon.ok(*tune(400, 1))
    assert records(tenon) == {"negate 500": FAST}
    assert file.read_text().startswith("# For the camera.\n")
    assert "\n# Try more.\nby = 'me'\ntried" in file.read_text()


def test_verify_names_the_node_whose_record_is_wrong(tenon):
    save_model(tenon, 500)
    (tenon.directory / "found.toml").write_text(
        'tenon-tuning = 1\n[[record]]\ntarget = "dial"\ndevice = "cpu"\n'
        'problem = "negate 500"\nparameters = { effort = 1, quirk = 2 }\n'
    )
    process = tenon("verify", "negations.onnx", "--tuning", "found.toml", *target("wrong"))
    assert process.returncode == 1
    assert "first node that differs from the reference evaluator is 'negate x0'" in process.stderr


def test_a_record_that_the_target_no_longer_takes_is_replaced(tenon):
    save_model(tenon, 500)
    tenon.ok(*tune(1))
    assert "no longer takes" in tenon.ok(*tune(2)).stderr
    assert records(tenon) == {"negate 500": {"effort": 2, "quirk": 0}}


def test_a_bounded_dim_is_known_by_its_range_and_not_its_name(tenon):
    save_model(tenon, "length")
    tenon.ok(*tune(1), "--dim", "length=1..500")
    assert records(tenon) == {"negate 1..500": FAST}
    save_model(tenon, "n")
    options = ("--dim", "n=1..500", "--tuning", "found.toml", *target(1))
    assert "Used 1 of 1" in tenon.ok("compile", "negations.onnx", *options).stderr


def test_a_budget_that_is_spent_on_compiling_tries_nothing(tenon):
    save_model(tenon, 500)
    process = tenon.ok("tune", "negations.onnx", "-o", "found.toml", "--budget=1ms", *target(1))
    assert "raise --budget" in process.stdout
    assert records(tenon) == {}


def test_a_file_of_another_kind_is_left_as_it_is(tenon):
    save_model(tenon, 500)
    (tenon.directory / "found.toml").write_text("[project]\n")
    process = tenon(*tune(1))
    assert (process.returncode, "is not a tuning file" in process.stderr) == (1, True)
    assert (tenon.directory / "found.toml").read_text() == "[project]\n"


@pytest.mark.parametrize("budget", ["0", "-5s", "soon", "1h30", "5 apples", "inf", ""])
def test_a_budget_must_be_a_time(tenon, budget):
    process = tenon("tune", "negations.onnx", "-o", "found.toml", "--budget", budget)
    assert (process.returncode, "--budget" in process.stderr) == (2, True)


def test_a_crash_or_a_hang_on_the_far_side_costs_one_candidate(tenon):
    save_model(tenon, 20000)
    process = tenon.ok(*tune("crash", "hang", "wrong", 1), "--timeout", "2s", *remote(tenon))
    assert records(tenon) == {"negate 20000": FAST}
    for cause in ("on the far side: it crashed while running", "it hung", "its result is wrong"):
        assert process.stderr.count(cause) == 1, process.stderr


def test_a_lost_connection_keeps_the_records_and_blames_no_candidate(tenon):
    save_model(tenon, 20000)
    # The first trial has six candidates. The seventh kills the server.
    search = (*tune(20, 400, 300, 200, 150, 120, "kill"), *remote(tenon))
    process = tenon(*search)
    assert process.returncode == 1
    assert "the connection to the far side was lost" in process.stderr
    assert "left out" not in process.stderr
    assert records(tenon) == {"negate 20000": {"effort": 20, "quirk": 0}}

    assert "Tried 1 candidate;" in tenon.ok(*search).stdout
