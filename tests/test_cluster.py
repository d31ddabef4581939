"""parfor on real `dask scheduler` and `dask worker` processes, all on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from harness import assert_same_output, output, run
from processes import DMLITE, Cluster, alive, eventually

import dmlite
from dmlite.runtime.parfor.cluster import connection

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")


def listeners(process):
    family = [process, *process.children(recursive=True)]
    return [each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"]


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), OPENBLAS_NUM_THREADS="2")
    with cluster, distributed.Client(cluster.address, set_as_default=False) as client:
        yield cluster, client


@pytest.fixture
def client(shared_cluster):
    cluster, client = shared_cluster
    cluster.fill(client)
    return client


@pytest.fixture
def on_cluster(client):
    return "--scheduler", client.scheduler.address


def held(client):
    """What the workers hold for dmlite, and how many tasks they are running."""

    def count(dask_worker):
        serving = sys.modules.get("dmlite.runtime.parfor.cluster.serving")
        return len(serving._HELD if serving else ()) + len(dask_worker.active_keys) + len(dask_worker.data)

    return sum(client.run(count).values())


EVERY_RESULT = """
X = rand(rows=300, cols=40); S = rand(rows=2000, cols=1000, sparsity=0.01)
F = as.frame(rand(rows=9000, cols=2))
R = matrix(0, 40, 3); again = matrix(1, 40, 1); total = matrix(0, 1, 2); L = list(0, 0); N = as.frame(again)
for (i in 3:40) L = append(L, 0)
parfor (i in 1:40) {
  R[i, ] = cbind(as.matrix(sum(X[, i]) + sum(S[i, ])), rand(rows=1, cols=1), as.matrix(F[i, 2]))
  again[i, 1] = again[i, 1] + i
  total += cbind(as.matrix(1), rand(rows=1, cols=1))
  L[i] = list("entry " + i)
  N[i, 1] = i
  print("iteration " + i)
}
print(toString(cbind(R, again, as.matrix(N)), decimal=9)); print(toString(total, decimal=9)); print(as.scalar(L[40]))
"""


def test_one_seed_gives_one_result_everywhere(on_cluster, client, monkeypatch):
    serial = output(EVERY_RESULT, "--seed", 3, "--workers", 1)
    assert_same_output(output(EVERY_RESULT, "--seed", 3, *on_cluster), serial)
    for backend in ("threads", "processes"):
        monkeypatch.setenv("DMLITE_PARFOR", backend)
        assert_same_output(output(EVERY_RESULT, "--seed", 3, "--workers", 2), serial)
    eventually(lambda: not held(client))


def test_an_error_has_the_same_output_and_stack(on_cluster):
    script = """
    f = function(Integer i) return (Double x) { if (i == 7) stop("seven"); x = i }
    R = matrix(0, 20, 1)
    parfor (i in 1:20) { print(i); R[i, 1] = eval("f", i) }
    """
    serial = run(script, "--workers", 1)
    assert "seven" in serial.err and "in f at" in serial.err
    assert run(script, *on_cluster) == serial


def test_code_travels_as_text(on_cluster, client):
    for name, text in {
        "early.dml": "f = function(Double x) return (Double y) { y = x + 1 }",
        "late.dml": "f = function(Double x) return (Double y) { y = 10 * x }",
        "lib/named.dml": 'source("sub/part.dml") as p\nm_named = function(Double x) return (Double y) { y = p::f(x) }',
        "lib/sub/part.dml": "f = function(Double x) return (Double y) { y = 100 * x }",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    script = """
    source("early.dml") as early
    names = list("late.dml::f", "named"); R = matrix(0, 6, 1)
    parfor (i in 1:6) R[i, 1] = early::f(i) + eval(as.scalar(names[1 + i %% 2]), i)
    print(sum(R))
    """

    def hide(folder):
        # The workers are on this machine, so the test would pass if they read the driver's disk.
        def refuse(event, arguments):
            if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(folder):
                raise PermissionError(arguments[0])

        sys.addaudithook(refuse)

    client.run(hide, os.getcwd())
    assert output(script, "--lib", "lib", *on_cluster) == "1047.0\n"


def test_files_are_the_drivers(on_cluster):
    Path("in.csv").write_text("1,2\n3,4\n")
    output('parfor (i in 1:3) write(i * read("in.csv"), "out" + i + ".csv")', *on_cluster)
    assert np.loadtxt("out3.csv", delimiter=",").tolist() == [[3, 6], [9, 12]]
    assert "no such file" in run('parfor (i in 1:3) print(sum(read("in" + i + ".csv")))', *on_cluster).err


def test_pictures_and_transform_metadata_are_the_drivers(on_cluster):
    Path("column.names").write_text("a,b")
    script = 'parfor (i in 1:2) { plotBox(seq(1, 3), i + ".svg"); print(ncol(transformmeta("{}", "."))) }'
    assert output(script, *on_cluster) == "2\n2\n"
    assert "<svg" in Path("2.svg").read_text("utf-8")


def test_a_large_value_leaves_the_driver_once_until_it_changes(client, monkeypatch):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(client, "scatter", lambda data, *a, **k: sent.append(len(data)) or scatter(data, *a, **k))
    script = """
    X = matrix(1, 1000, 100); R = matrix(0, 1000, 100); sums = matrix(0, 4, 1)
    for (round in 1:4) {
      if (round == 4) X[1, 1] = 2
      parfor (i in 1:8) R[i, 1] = total(X)
      sums[round, 1] = sum(R)
    }
    """
    result = dmlite.run(script, functions={"total": lambda X: X.sum()}, client=client)
    assert result["sums"].ravel().tolist() == [800000, 800000, 800000, 800008]
    assert [size // 100000 for size in sent] == [8, 8]
    assert client.status == "running"
    eventually(lambda: not held(client))


def test_every_thread_is_used_with_one_blas_thread_and_one_run(client):
    def look():
        import threading

        from threadpoolctl import threadpool_info

        from dmlite.runtime.context import current

        time.sleep(0.1)
        blas = max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")
        return np.array([[os.getpid(), threading.get_native_id(), id(current().run), blas]])

    script = "R = matrix(0, 30, 4); parfor (i in 1:30) R[i, ] = look()"
    pid, thread, runs, blas = dmlite.run(script, functions={"look": look}, client=client)["R"].T
    assert (len(set(pid)), len(set(thread)), len(set(zip(pid, runs, strict=True))), set(blas)) == (3, 4, 3, {1})


def test_ctrl_c_stops_running_tasks(on_cluster, client):
    Path("endless.dml").write_text("f = function() { x = 0; while (x >= 0) x += 1 }\nparfor (i in 1:9) f()")
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        with psutil.Popen([*DMLITE, "run", "endless.dml", *on_cluster], stderr=subprocess.PIPE) as driver:
            try:
                eventually(lambda: sum(map(len, client.processing().values())) == 4 and held(client) == 7)
                assert listeners(driver) == []
            finally:
                driver.send_signal(stop)
            assert b"Traceback" not in driver.stderr.read()
            assert driver.wait() == status
        eventually(lambda: not held(client))


def test_the_cluster_listens_only_on_loopback(client, shared_cluster):
    assert {ip for each in shared_cluster[0].processes if alive(each) for ip in listeners(each)} == {"127.0.0.1"}


def test_another_version_is_refused(on_cluster, client):
    def set_version(version):
        import dmlite

        dmlite.__version__ = version

    client.run(set_version, "0.0.1")
    try:
        assert "has dmlite 0.0.1, and this is dmlite" in run("parfor (i in 1:3) print(i)", *on_cluster).err
    finally:
        client.run(set_version, dmlite.__version__)


def test_a_search_survives_a_killed_worker(client):
    marker, driver = str(Path("killed").absolute()), os.getpid()

    def loss(X, y, model):
        if os.getpid() != driver and model.item(0) == 5 and not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return abs(model.item(0) - 7) + model.item(1) + X.mean()

    script = """
    train = function(Matrix[Double] X, Matrix[Double] y, Double a) return (Matrix[Double] model) {
      model = rbind(as.matrix(a), rand(rows=1, cols=1))
    }
    X = rand(rows=1000, cols=20)
    [B, opt, trials] = gridSearch(X=X, y=X[, 1], train="train", predict="loss", params=list("a"),
                                  paramValues=list(seq(1, 12)), cv=TRUE, cvk=2, verbose=FALSE, journal=$journal)
    """
    options = {"functions": {"loss": loss}, "seed": 1}
    serial = dmlite.run(script, args={"journal": ""}, workers=1, **options)
    shared = dmlite.run(script, args={"journal": "trials.journal"}, client=client, **options)
    assert Path(marker).exists()
    assert shared["trials"]["loss"].tolist() == pytest.approx(serial["trials"]["loss"].tolist(), rel=1e-12)
    assert (shared["B"] == serial["B"]).all()
    # The journal has every trial, so a second run gives even their times again.
    assert dmlite.run(script, args={"journal": "trials.journal"}, **options)["trials"].equals(shared["trials"])


def test_a_lost_chunk_counts_once(client, capsys):
    marker = str(Path("killed").absolute())

    def step(i):
        if i == 700 and not os.path.exists(marker):
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return i

    script = "X = matrix(1, 100, 100); S = matrix(0, 1, 1); parfor (i in 1:1000) { print(i); S += step(i) * X[1, 1] }"
    assert dmlite.run(script, functions={"step": step}, client=client)["S"].item() == 500500
    assert Path(marker).exists()
    assert capsys.readouterr().out.split() == [str(i) for i in range(1, 1001)]


def test_an_iteration_that_kills_its_workers_is_named(client, on_cluster, monkeypatch):
    def step(i):
        return os.kill(os.getpid(), signal.SIGKILL) if i == 37 else i

    monkeypatch.setattr(connection, "NEXT_WORKER_SECONDS", 1)
    with pytest.raises(dmlite.DMLError, match="3 workers in turn were lost while they ran iteration 37 ") as failure:
        dmlite.run(
            "R = matrix(0, 50, 1)\nparfor (i in 1:50) R[i, 1] = step(i)", functions={"step": step}, client=client
        )
    assert failure.value.line == 2

    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.1)
    assert "the cluster has no workers" in run("parfor (i in 1:3) print(i)", *on_cluster).err
    # The client that the command made has left.
    eventually(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.client_comms)) == 1)


def test_a_restarted_worker_gets_the_data_again_and_a_new_one_joins(tmp_path_factory):
    marker = str(Path("killed").absolute())
    with (
        Cluster(folder := tmp_path_factory.mktemp("nanny")) as cluster,
        distributed.Client(cluster.address, set_as_default=False) as client,
        ThreadPoolExecutor(1) as background,
    ):
        nanny = cluster.add_worker(nanny="--nanny")
        client.wait_for_workers(1, timeout=60)
        assert set(listeners(nanny)) == {"127.0.0.1"}

        def step(i, X):
            if i == 2 and not os.path.exists(marker):
                Path(marker).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            if i > 2:
                # These two can end only by running at the same time.
                (folder / f"{i}.begun").touch()
                for _ in range(600):
                    if len(list(folder.glob("*.begun"))) == 2:
                        return X.sum()
                    time.sleep(0.05)
            return 0

        script = "X = matrix(1, 100, 100); S = matrix(0, 1, 1); parfor (i in 1:4) S += step(i, X)"
        result = background.submit(dmlite.run, script, functions={"step": step}, client=client)
        eventually(lambda: (folder / "3.begun").exists() or result.done())
        cluster.add_worker()
        assert result.result()["S"].item() == 20000


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{unused.getsockname()[1]}"


def test_an_unreachable_scheduler(closed_port, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    outcome = run("parfor (i in 1:3) print(i)", "--scheduler", closed_port)
    assert outcome.status == 1
    assert f"cannot reach the Dask scheduler at {closed_port}: nothing answers" in outcome.err


def test_a_missing_extra(closed_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'dmlite[cluster]'" in run("parfor (i in 1:3) print(i)", "--scheduler", closed_port).err


def test_a_trivial_loop_stays_on_the_driver(closed_port, monkeypatch):
    monkeypatch.setattr("dmlite.runtime.parfor.lanes._HEAD_START", 30)
    script = "R = matrix(0, 9, 1); parfor (i in 1:9) R[i, 1] = i; print(sum(R))"
    assert output(script, "--scheduler", closed_port) == "45.0\n"


def test_tls_from_dasks_configuration_and_a_lost_scheduler(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)
    identity = {"key": str(folder / "key"), "cert": str(folder / "cert")}
    tls = {"ca-file": identity["cert"], "scheduler": identity, "worker": identity, "client": identity}
    settings = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    (folder / "dask.yaml").write_text(json.dumps(settings))
    with Cluster(folder, "--protocol", "tls", DASK_CONFIG=str(folder / "dask.yaml")) as cluster:
        cluster.add_worker()
        assert cluster.address.startswith("tls://127.0.0.1:")
        script, scheduler = "parfor (i in 1:2) print(i)", cluster.scheduler.pid
        assert "cannot reach the Dask scheduler" in run(script, "--scheduler", cluster.address).err
        with dask.config.set(dask.config.merge(dask.config.config, settings)):
            with distributed.Client(cluster.address, set_as_default=False) as client:
                client.wait_for_workers(1, timeout=60)
            assert output(script, "--scheduler", cluster.address) == "1\n2\n"
            with pytest.raises(dmlite.DMLError, match="the connection to the Dask scheduler was lost"):
                functions = {"end": lambda: os.kill(scheduler, signal.SIGKILL) or 0}
                dmlite.run("parfor (i in 1:2) x = end()", functions=functions, client=cluster.address)


def test_local_processes_listen_nowhere_and_die_with_the_driver():
    Path("endless.dml").write_text("parfor (i in 1:9) { x = 0; while (x >= 0) x += 1 }")
    command = [*DMLITE, "run", "endless.dml", "--workers", "2"]
    with psutil.Popen(command, env=os.environ | {"DMLITE_PARFOR": "processes"}) as driver:
        try:
            eventually(lambda: sum(each.cpu_times().user > 0.7 for each in driver.children()) == 2)
            family = driver.children(recursive=True)
            assert listeners(driver) == []
        finally:
            driver.kill()
    try:
        eventually(lambda: not any(map(alive, family)), 20)
    finally:
        for survivor in filter(alive, family):
            survivor.kill()
