"""Real launchers outside an allocation. They listen on every address, so they need a private network."""

import pytest

from slurm.jobs import shell, workers
from support import PYTHON

# On Python 3.11, Debian's PyTorch 1.13 fails to parse the defaults of --redirects and --tee.
TORCHRUN = f"{PYTHON} -m torch.distributed.run --redirects=1 --tee=1 --no_python --nproc_per_node=2"


def run_of(reports, ranks):
    assert sorted(reports) == [str(rank) for rank in range(ranks)]
    [run_id] = {report["run_id"] for report in reports.values()}
    return run_id


@pytest.mark.parametrize("launcher, name", [
    ("mpirun.openmpi --oversubscribe -n 4", "mpi"),
    ("mpirun.mpich -n 4", "mpi"),
    (f"{TORCHRUN} --nproc_per_node=4", "torchrun"),
])
def test_each_launch_is_one_run_with_a_worker_for_each_rank(launcher, name):
    run_ids = set()
    for _ in range(2):
        shell(f"{launcher} proctally run -- load burn 20")
        run_ids.add(run_of(workers("load"), 4))
    assert len(run_ids) == 2 and workers("load")["0"]["scheduler"] == {"name": name}


def test_torchrun_on_two_hosts_is_one_run_with_its_rendezvous_id():
    launch = (f"{TORCHRUN} --nnodes=2 --node_rank=$1 --master_addr=127.0.0.1 --rdzv_id=X "
              "proctally run -- load burn 20")
    shell(f"""host() {{ unshare --uts sh -c 'hostname 127.0.0.$(($1 + 1)); {launch}' - $1; }}
              host 1 & host 0; wait $!""")
    reports = workers("load")
    assert run_of(reports, 4) == "X"
    assert [reports[str(rank)]["host"] for rank in range(4)] == ["127.0.0.1"] * 2 + ["127.0.0.2"] * 2
