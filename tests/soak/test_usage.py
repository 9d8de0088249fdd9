"""The soak's checks can fail, and do so only for growth or a missing occurrence."""

import os
from datetime import timedelta

import pytest

from harness import events
from soak.occurrences import Occurrences
from soak.usage import SLACK, sample, trends


def growing(name, values):
    now = sample(os.getpid(), 0)
    samples = [now | {name: value} for value in values]
    return [trend.name for trend in trends(samples) if not trend.flat]


@pytest.mark.parametrize("name", SLACK)
def test_a_steady_leak_is_growth(name):
    assert growing(name, range(400)) == [name]


def test_a_warm_up_and_a_spike_are_not():
    assert growing("descriptors", [*range(25), *[30] * 70, 500, *[30] * 4]) == []


def test_one_missing_occurrence_is_counted():
    now = events.now()
    submitted = now - timedelta(minutes=3, seconds=30)
    occurrences = Occurrences()
    occurrences.begin(1, submitted)
    for minutes in 1, 3:
        occurrences.arrive(1, submitted + timedelta(minutes=minutes))
    assert occurrences.count(now) == (3, 1)
