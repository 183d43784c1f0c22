"""A Dask cluster of two worker processes on loopback gives what one process gives."""

import pytest
from distributed import LocalCluster
from made_up import corpus, trained_model
from test_evaluate import write_manifest

from lipwise.cli.main import main
from lipwise.corpus import parallel
from lipwise.models.model import Model


@pytest.fixture(scope="module")
def cluster():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **loopback) as running:
        yield running


@pytest.fixture
def lipwise(cluster, capsys, monkeypatch, tmp_path):
    """Runs in a folder of recordings, with a model, that is not the workers' working folder."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.chdir(tmp_path)
    write_manifest(tmp_path, corpus(8, seed=1), ("ada", "bo"))
    trained_model().save(tmp_path / "model")

    def run(command, shared_out=False, status=0):
        tasks = cluster.scheduler.n_tasks
        options = ["--scheduler", cluster.scheduler_address] if shared_out else []
        assert main([*command.split(), *options]) == status
        assert (cluster.scheduler.n_tasks > tasks) == shared_out
        return capsys.readouterr().out

    return run


def test_evaluate(lipwise, tmp_path):
    (tmp_path / "3.wav").write_text("not sound")
    command = "evaluate list.tsv --json --model model --noise white babble talker --snr -10"
    assert lipwise(command, shared_out=True, status=1) == lipwise(command, status=1)


def test_a_scheduler_with_no_workers_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(parallel, "CLUSTER_WAIT", 2)
    manifest = write_manifest(tmp_path, corpus(1))
    with LocalCluster(
        n_workers=0, scheduler_port=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as empty:
        assert main(["evaluate", str(manifest), "--scheduler", empty.scheduler_address]) == 1
        assert f"{empty.scheduler_address} has no workers" in capsys.readouterr().err


def test_transcribe(lipwise, tmp_path):
    command = f"transcribe {tmp_path} --json --model {tmp_path}/model"
    alone = lipwise(command)
    assert alone.count('"final"') >= 4
    assert lipwise(command, shared_out=True) == alone


def test_train(lipwise, tmp_path):
    lipwise(f"train {tmp_path}/list.tsv --out alone")
    lipwise(f"train {tmp_path}/list.tsv --out shared", shared_out=True)
    assert Model.load(tmp_path / "shared").checksum == Model.load(tmp_path / "alone").checksum


@pytest.mark.parametrize("command", ["evaluate list.tsv", "transcribe ."])
def test_relative_paths_and_a_grammar_that_changes_between_runs(lipwise, tmp_path, command):
    command += " --json --model model --grammar words.txt"
    printed = set()
    for words in ("ein\nzwei", "drei\nzwei ein"):
        (tmp_path / "words.txt").write_text(words)
        printed.add(alone := lipwise(command))
        assert lipwise(command, shared_out=True) == alone
    assert len(printed) == 2
