"""The soak's check can fail, and does so only for growth."""

import os

import pytest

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
