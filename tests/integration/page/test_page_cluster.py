"""The page of a cluster of three."""

import pytest

from support.cluster import Cluster


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    yield made
    made.finish()


def test_the_page_outlasts_a_hand_over_and_a_failover_and_names_a_lost_node(cluster, open_page):
    cluster.start()
    first, second, third = cluster.roles()
    channel = first.channel()
    channel.put(channel.declare_queue("jobs"), "task")
    page = open_page(third.http_url)
    page.log_in()
    page.see("Overview", "h1")
    page.visit("/nodes", "Nodes")
    page.see(f"{first.name}\t\nleader", "tr")
    assert page.accessibility_faults() == []

    page.click(f"Make leader {second.name}")
    page.answer(f"Hand over to {second.name}?", "Hand over")
    page.see(f"{second.name} has taken over.", ".notice")
    page.see(f"{second.name}\t\nleader", "tr")
    assert cluster.leader() is second
    assert second.channel().count("jobs") == 1

    second.kill()
    page.see(f"{cluster.leader().name}\t\nleader", "tr")
    page.see(f"{cluster.leader().name} has taken over.", ".notice")
    page.visit("/", "Overview")
    page.see(f"{second.name} cannot be reached.", ".attention")
    page.see("Ready\n1", ".tile")
