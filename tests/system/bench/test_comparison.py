"""The benchmark's procedure and arithmetic, on engines whose times and outputs are scripted."""

import json
from dataclasses import dataclass, field

import numpy as np
import pytest

from bench.catalog import Model
from bench.comparison import Result, Settings, compare
from bench.report import Report, to_json, to_markdown

FIRST, SECOND = Model("first", "First"), Model("second", "Second")
SETTINGS = Settings(threads=1, rounds=3, turn_seconds=0.1)


@dataclass
class ScriptedEngine:
    name: str
    output: float = 1.0
    turns: list = field(default_factory=list)
    ms: float = 10.0

    def prepare(self, model, threads, scratch):
        return self

    def outputs(self):
        return {"y": np.array([self.output])}

    def median_ms(self, repeat):
        self.turns.append((self.name, repeat))
        return self.ms


def report_of(results):
    return Report("CPU", SETTINGS, {"base": "1", "ours": "2"}, "base", results)


def timed(base, ours):
    return {"base": Result(rounds_ms=base), "ours": Result(error=0.0, rounds_ms=ours)}


def test_engines_take_equal_turns_in_rotating_order():
    turns = []
    base, ours = ScriptedEngine("base", turns=turns), ScriptedEngine("ours", turns=turns)
    compare(FIRST, base, [ours], SETTINGS)
    _calibration, *rounds = turns
    assert rounds == [(name, 10) for name in ("base", "ours", "ours", "base", "base", "ours")]


def test_a_wrong_output_is_a_failure_with_no_time_and_no_mean():
    results = compare(FIRST, ScriptedEngine("base"), [ScriptedEngine("ours", 1.002)], SETTINGS)
    report = report_of({FIRST: results, SECOND: timed([1, 1, 1], [1, 1, 1])})
    assert results["ours"].rounds_ms == []
    assert report.mean_speed("ours") is None
    (failure,) = report.failures()
    assert "ours failed on First: output 'y' is off by 2.0e-03" in failure
    assert "failed" in to_markdown(report)


def test_speeds_pair_the_rounds_and_their_mean_is_geometric():
    report = report_of({FIRST: timed([8, 16, 8], [1, 2, 4]), SECOND: timed([1, 1, 1], [2, 2, 2])})
    document = json.loads(to_json(report))
    assert document["models"]["first"]["ours"]["speed"] == {"median": 8, "lowest": 2, "highest": 8}
    assert document["geometric_mean_speed"]["ours"] == pytest.approx(
        {"median": 2, "lowest": 1, "highest": 2}
    )
    assert "2.00 (1.00 to 2.00)" in to_markdown(report)


def test_a_slow_peer_has_one_run_and_no_turns():
    peer = ScriptedEngine("peer", ms=1000.0)
    results = compare(
        FIRST, ScriptedEngine("base"), [ScriptedEngine("ours")], SETTINGS, peers=[peer]
    )
    assert peer.turns == [("peer", 1)]
    report = Report("CPU", SETTINGS, dict.fromkeys(results), "base", {FIRST: results}, ["peer"])
    against = json.loads(to_json(report))["against"]["peer"]
    assert against["geometric_mean"]["median"] == pytest.approx(100)
    assert "1000 (one run)" in to_markdown(report)


def test_a_peers_wrong_output_is_noted_and_fails_nothing():
    base, ours, peer = ScriptedEngine("base"), ScriptedEngine("ours"), ScriptedEngine("peer", 2.0)
    results = compare(FIRST, base, [ours], SETTINGS, peers=[peer])
    report = Report("CPU", SETTINGS, dict.fromkeys(results), "base", {FIRST: results}, ["peer"])
    assert report.failures() == []
    assert "- peer failed on First: output 'y' is off" in to_markdown(report)
