"""What an operator sees of a cluster, and handing over."""

from support import wait_until
from support.kills import body_of, take_all
from support.management import assert_has


def rows_of(node):
    """The table of `wqctl cluster status`, by the nodes' names."""
    lines = node.wqctl("cluster", "status").stdout.splitlines()
    return {line.split()[0]: line.split()[1:] for line in lines if line.startswith("wqd@")}


def test_every_node_tells_who_leads_and_who_is_in_sync(steady_cluster):
    cluster = steady_cluster
    leader, standby, other = cluster.roles()
    names = [node.name for node in cluster.nodes]
    version = leader.api("GET", "/overview")["product_version"]
    for node in cluster.nodes:
        rows = rows_of(node)
        assert {name: (row[0], row[1], row[-1]) for name, row in rows.items()} == {
            name: ("leader" if name == leader.name else "standby", "yes", version)
            for name in names}
        assert node.api("GET", "/cluster")["node"] == node.name
        assert_has(node.metrics(), wqd_cluster_leader=node is leader, wqd_cluster_serving=1,
                   wqd_cluster_nodes_in_sync=3, wqd_cluster_etcd_up=1)
        assert node.metrics()["rabbitmq_disk_space_available_bytes"] > 0
        assert node.check("is-in-service") == node.check("node-is-quorum-critical") == 200
    assert_has(standby.api("GET", "/queues/%2F/jobs"), leader=leader.name, members=names,
               online=names)

    failovers = standby.metrics()["wqd_cluster_failovers_total"]
    leader.kill()
    cluster.leader()
    assert rows_of(standby)[leader.name] == ["unreachable", "no"]
    assert {node["name"]: node["running"] for node in standby.api("GET", "/nodes")} == {
        leader.name: False, standby.name: True, other.name: True}
    assert_has(standby.api("GET", "/queues/%2F/jobs"), members=names,
               online=[standby.name, other.name])
    assert_has(standby.metrics(), wqd_cluster_nodes_in_sync=2,
               wqd_cluster_failovers_total=failovers + 1)
    assert standby.check("node-is-quorum-critical") == other.check("node-is-quorum-critical") == 503


def test_a_handover_goes_to_the_named_node_and_flags_nothing_in_error(steady_cluster):
    cluster = steady_cluster
    leader, standby, wanted = cluster.roles()
    leader.channel().put("jobs", *map(body_of, range(50)))
    worker = leader.channel()
    worker.qos(5)
    worker.consume("jobs")
    worker.deliveries(5)
    assert standby.wqctl("cluster", "handover", wanted.name).stdout == f"{wanted.name} leads.\n"
    assert cluster.leader() is wanted
    flags = [message.redelivered for message in take_all(wanted, "jobs")]
    assert flags == [True] * 5 + [False] * 45

    standby.stop()
    for name, reason in [(standby.name, "not in sync"), ("elsewhere", "not one of the cluster's")]:
        assert reason in leader.wqctl("cluster", "handover", name, status=1).stderr
    assert leader.wqctl("cluster", "handover").stdout == f"{leader.name} leads.\n"


def test_a_backup_of_a_standby_runs_alone(steady_cluster, start_broker, tmp_path):
    leader, standby, _ = steady_cluster.roles()
    leader.channel().put("jobs", b"task")
    wait_until(lambda: standby.stored_bodies("jobs") == [b"task"], "the standby's copy")
    standby.wqdump("--verify")
    standby.wqdump("--backup", tmp_path / "backup")
    assert start_broker(data_dir=tmp_path / "backup").channel().drain_bodies("jobs") == [b"task"]


def test_a_lone_broker_says_that_it_is_no_cluster(broker):
    assert "runs alone" in broker.wqctl("cluster", "status", status=1).stderr
