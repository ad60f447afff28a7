"""evictd leaves no workload with more downtime than Kubernetes alone would have.

Each seed's story is played on two real control planes at once. TWIN_FIRST and TWIN_SEEDS give the
first seed and their number.
"""
import functools
import os
import traceback

import pytest

from sides import play
from stories import PLOTS, story_of
from verdict import Verdict

# Two cores keep time with this many stories at once.
BATCH = 2 * len(PLOTS)
REPLAYS = 2
FIRST = int(os.environ.get("TWIN_FIRST", 1))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TWIN_SEEDS", BATCH)))


def judge(stories):
    return {story.seed: Verdict(story, *timelines)
            for story, timelines in zip(stories, play(stories))}


@functools.cache
def batch(number):
    """Returns the verdicts by seed, or the text of the error that ended the batch."""
    try:
        verdicts = judge([story_of(seed) for seed in SEEDS[number * BATCH:][:BATCH]])
        # A story is played again only if it was not played as written, whatever its outcome.
        for _ in range(REPLAYS):
            if strayed := [each for each in verdicts.values() if each.departures]:
                for each in strayed:
                    print(f"Seed {each.story.seed} is played again. {each.departures[0]}.")
                verdicts.update(judge([each.story for each in strayed]))
        return verdicts
    except Exception:
        return traceback.format_exc()


def verdict_of(seed):
    verdicts = batch(SEEDS.index(seed) // BATCH)
    if isinstance(verdicts, str):
        pytest.fail(verdicts, pytrace=False)
    return verdicts[seed]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_workload_is_worse_off(seed):
    verdict = verdict_of(seed)
    if verdict.worse or verdict.departures:
        pytest.fail(verdict.report(), pytrace=False)
    print(verdict.summary())


@pytest.mark.skipif(len(SEEDS) < BATCH, reason="a few stories need not have every kind of work")
def test_both_sides_did_real_work():
    verdicts = [verdict_of(seed) for seed in SEEDS]
    assert set().union(*(verdict.work for verdict in verdicts)) >= {
        ("With evictd", "detached"), ("With evictd", "EvictionByEvictionAPI"),
        ("Without evictd", "DeletionByTaintManager"), ("Without evictd", "EvictionByEvictionAPI")}
    assert ("With evictd", "DeletionByTaintManager") not in set().union(
        *(verdict.work for verdict in verdicts))
    assert any('"eviction held"' in verdict.ours.output for verdict in verdicts)
    assert any(verdict.theirs.downtime(workload) > 0
               for verdict in verdicts for workload in verdict.story.workloads)
