"""evictd leaves no workload with more downtime than Kubernetes alone would have.

Each seed's story is played on two real control planes at once. TWIN_FIRST and TWIN_SEEDS give the
first seed and their number.
"""
import os
from collections import Counter

import pytest

from sides import play
from stories import story_of
from verdict import Verdict

# Two cores keep time with this many stories at once. They are enough to have every plot.
BATCH = 24
TRIES = 3
# Most of a story's work comes early, so they begin this far apart; further on a busy machine.
GAP, WIDE_GAP = 2.5, 5
FIRST = int(os.environ.get("TWIN_FIRST", 1))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TWIN_SEEDS", BATCH)))


class Referee:
    """Plays the seeds in batches, as their verdicts are asked for."""

    def __init__(self):
        self._queue, self._tries, self._verdicts = list(SEEDS), Counter(), {}
        self._gap = GAP

    def verdict(self, seed):
        while seed in self._queue:
            seeds, self._queue = self._queue[:BATCH], self._queue[BATCH:]
            self._play([story_of(each) for each in seeds])
        assert seed in self._verdicts, "an error ended its batch: see an earlier seed"
        return self._verdicts[seed]

    def _play(self, stories):
        for story, timelines in zip(stories, play(stories, self._gap)):
            verdict = Verdict(story, *timelines)
            self._tries[story.seed] += 1
            # A story is played again only if it was not played as written.
            if verdict.departures and self._tries[story.seed] < TRIES:
                print(f"Seed {story.seed} is played again. {verdict.departures[0]}.")
                self._queue.insert(0, story.seed)
                self._gap = WIDE_GAP
            else:
                self._verdicts[story.seed] = verdict


@pytest.fixture(scope="module")
def referee():
    with pytest.MonkeyPatch.context() as patch:
        # On a busy machine the API servers keep up better with fewer collections and more threads.
        patch.setenv("GOGC", "300")
        patch.setenv("GOMAXPROCS", "6")
        yield Referee()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_workload_is_worse_off(referee, seed):
    verdict = referee.verdict(seed)
    if verdict.worse or verdict.mistakes or verdict.departures:
        pytest.fail(verdict.report(), pytrace=False)
    print(verdict.summary())


@pytest.mark.skipif(len(SEEDS) < BATCH, reason="a few stories need not have every kind of work")
def test_both_sides_did_real_work(referee):
    verdicts = [referee.verdict(seed) for seed in SEEDS]
    work = set().union(*(verdict.work for verdict in verdicts))
    assert work >= {
        ("With evictd", "detached"), ("With evictd", "EvictionByEvictionAPI"),
        ("With evictd", "set unready"), ("With evictd", "annotated"),
        ("With evictd", "no longer suspect"),
        ("Without evictd", "DeletionByTaintManager"), ("Without evictd", "EvictionByEvictionAPI")}
    assert ("With evictd", "DeletionByTaintManager") not in work
    assert any(verdict.ours.kills > 1 for verdict in verdicts)
    assert any('"eviction held"' in verdict.ours.output for verdict in verdicts)
    assert any(verdict.theirs.downtime(workload) > 0
               for verdict in verdicts for workload in verdict.story.workloads)
