"""Finding a crash's culprit by halving."""

import random
from types import SimpleNamespace

import pytest

from handloom.worker.quarantine import SUSPECT_AFTER, split_off_group


@pytest.mark.parametrize("seed", range(50))
def test_halving_blames_every_culprit_and_no_bystander_within_a_few_crashes(seed):
    chance = random.Random(seed)
    concurrency, share = chance.randint(1, 100), chance.choice([0, 0.02, 0.3, 1])
    jobs = [
        SimpleNamespace(losses=SUSPECT_AFTER, crashes=chance.random() < share, blamed=False)
        for _ in range(chance.randint(1, 100))
    ]
    suspects = list(jobs)
    while suspects:
        group, suspects = split_off_group(suspects, concurrency)
        assert 1 <= len(group) <= concurrency
        if any(job.crashes for job in group):
            for job in group:
                job.losses += 1
                job.blamed = len(group) == 1
                assert job.losses <= SUSPECT_AFTER + 1 + concurrency.bit_length()
            suspects += [job for job in group if not job.blamed]
    assert [job.blamed for job in jobs] == [job.crashes for job in jobs]
