from tests.worker.chaos import Chaos


def test_a_short_chaos_run_on_postgres_keeps_every_promise(tmp_path, private_cluster):
    chaos = Chaos(tmp_path, private_cluster, seed=1)
    tally, broken = chaos.run(jobs=1500, workers=2, kills=3, restarts=2)
    assert broken == []
    assert tally["acknowledged"] >= 1500


def test_a_short_chaos_run_on_sqlite_keeps_every_promise(tmp_path):
    tally, broken = Chaos(tmp_path, None, seed=2).run(jobs=1000, workers=2, kills=3)
    assert broken == []
    assert tally["acknowledged"] >= 1000
