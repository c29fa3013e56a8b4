"""The Prometheus endpoints, read with Prometheus's own parser."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.management import Api, assert_has


def scrape(api, path="/metrics", **labels):
    """The value of each metric that has these labels."""
    reply = api.request("GET", path)
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    samples = [sample for family in text_string_to_metric_families(reply.text)
               for sample in family.samples]
    assert len({(it.name, *it.labels.items()) for it in samples}) == len(samples)
    return {it.name: it.value for it in samples if labels.items() <= it.labels.items()}


def test_the_figures_of_a_known_history(start_broker):
    broker = start_broker("--test-controls")
    api, channel = Api(broker.http_url), broker.channel()
    channel.put(channel.declare_queue("gone"), b"")
    channel.get("gone", no_ack=True)
    channel.call("queue.delete", queue="gone")
    channel.put(channel.declare_queue("a"), b"1", b"22", b"333", b"4444")
    channel.put(channel.declare_queue("b"), b"55555")
    channel.put("nowhere", b"")
    channel.qos(1)
    channel.consume("a")
    channel.ack(channel.delivery())
    channel.delivery()
    api.post("test/advance-clock", milliseconds=600_000)

    total = scrape(api)
    assert_has(
        total, rabbitmq_identity_info=1, rabbitmq_queues=2, rabbitmq_connections=1,
        rabbitmq_channels=1, rabbitmq_consumers=1, rabbitmq_queue_messages_ready=3,
        rabbitmq_queue_messages_unacked=1, rabbitmq_global_messages_received_total=7,
        rabbitmq_global_messages_confirmed_total=7, rabbitmq_global_messages_routed_total=6,
        rabbitmq_global_messages_unroutable_dropped_total=1,
        rabbitmq_global_messages_delivered_total=3, rabbitmq_global_messages_acknowledged_total=1,
        rabbitmq_queue_messages_published_total=6, rabbitmq_queue_get_total=1,
        rabbitmq_channel_messages_published_total=7, rabbitmq_channel_messages_acked_total=1,
        rabbitmq_alarms_free_disk_space_watermark=0, rabbitmq_alarms_memory_used_watermark=0,
        rabbitmq_alarms_file_descriptor_limit=0)
    assert 600 <= total["wqd_queue_oldest_message_age_seconds"] < 1200
    assert total["wqd_commit_duration_seconds_count"] >= 3
    assert total["wqd_commit_batch_bytes_sum"] > 0
    assert 0 < total["wqd_disk_live_bytes"] <= total["wqd_disk_file_bytes"]
    assert_has(
        scrape(api, "/metrics/per-object", vhost="/", queue="a"), rabbitmq_queue_messages=3,
        rabbitmq_queue_messages_ready=2, rabbitmq_queue_messages_ready_bytes=7,
        rabbitmq_queue_messages_unacked_bytes=2, rabbitmq_queue_consumers=1,
        rabbitmq_queue_messages_published_total=4, rabbitmq_queue_messages_delivered_ack_total=2,
        rabbitmq_queue_messages_acked_total=1)


@pytest.mark.parametrize("name, label", [
    ('a"} 1\\ 任务', 'a"} 1\\ 任务'), (b"\xff", "Not UTF-8, base64 is: /w=="), (b"a\0", "base64:YQA=")],
    ids=["text", "bytes", "nul"])
def test_a_name_stays_one_label(api, channel, name, label):
    channel.declare_queue(name)
    assert scrape(api, "/metrics/per-object", vhost=api.vhost, queue=label)[
        "rabbitmq_queue_messages"] == 0


def test_many_queues_all_appear(api):
    api.post("definitions/$V", queues=[{"name": f"q{number}"} for number in range(300)])
    text = api.request("GET", "/metrics/per-object").text
    assert text.count(f'rabbitmq_queue_messages_acked_total{{vhost="{api.vhost}"') == 300
    assert text.count("# TYPE rabbitmq_queue_messages_acked_total counter") == 1


def test_only_the_metrics_port_needs_no_login_and_it_has_nothing_else(start_broker):
    api = Api(start_broker("--metrics-port", 0).http_url)
    assert api.add_user("management").status("GET", "/metrics") == 401
    assert api.add_user("monitoring").status("GET", "/metrics") == 200
    [port] = [it["port"] for it in api.get("overview")["listeners"]
              if it["protocol"] == "http/prometheus"]
    scraper = Api(f"http://127.0.0.1:{port}", login=None)
    assert scrape(scraper, "/metrics/per-object")["rabbitmq_identity_info"] == 1
    assert [scraper.status("GET", path) for path in ("/", "/api/overview")] == [404, 404]


def test_publishers_and_the_sizes_of_their_messages(broker):
    api, plain, confirming = Api(broker.http_url), broker.channel(), broker.channel(confirm=True)
    plain.declare_queue("q")
    plain.declare_queue("q")
    plain.publish("q", b"x" * 100)
    plain.call("queue.delete", queue="q")
    confirming.put("q", b"x" * 101, b"")
    broker.channel().close()
    assert_has(scrape(api), rabbitmq_global_publishers=2,
               rabbitmq_global_messages_received_confirm_total=2,
               rabbitmq_message_size_bytes_sum=201, rabbitmq_message_size_bytes_count=3,
               rabbitmq_queues_declared_total=2, rabbitmq_queues_created_total=1,
               rabbitmq_queues_deleted_total=1)
    assert [scrape(api, le=bound)["rabbitmq_message_size_bytes_bucket"]
            for bound in ("100", "1000", "+Inf")] == [2, 3, 3]
    plain.close()
    assert scrape(api)["rabbitmq_global_publishers"] == 1


def test_the_detailed_endpoint_gives_the_families_and_vhosts_asked_for(api, channel):
    channel.put(channel.declare_queue("q"), b"1", b"2", timestamp=1000)

    def detailed(query):
        found = scrape(api, f"/metrics/detailed?{query}", vhost=api.vhost)
        return {name.removeprefix("rabbitmq_detailed_"): value for name, value in found.items()}

    assert detailed("family=queue_coarse_metrics&family=queue_consumer_count&vhost=$V") == {
        "queue_messages": 2, "queue_messages_ready": 2, "queue_messages_unacked": 0,
        "queue_consumers": 0, "queue_info": 1}
    assert_has(detailed("family=queue_metrics"), queue_head_message_timestamp=1000,
               queue_consumer_utilisation=0)
    assert detailed("family=connection_metrics") == {"connection_channels": 1}
    assert detailed("family=queue_metrics&family=channel_metrics&vhost=other") == {}
    assert scrape(api, "/metrics/detailed").keys() == {"rabbitmq_identity_info",
                                                       "rabbitmq_build_info"}
