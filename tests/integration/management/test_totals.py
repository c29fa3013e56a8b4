"""Totals and rates say what is so."""

from support import wait_until
from support.management import Api


def test_totals_count_what_an_exchange_delays(broker):
    api, channel = Api(broker.http_url), broker.channel()
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.declare_queue("q")
    channel.bind("q", "later")
    channel.put("", b"1", b"2", b"3", exchange="later", headers={"x-delay": 600_000})
    assert api.get("overview")["queue_totals"]["messages_delayed"] == 3
    assert api.get("vhosts/$V")["messages_delayed"] == 3
    assert "3 delayed" in broker.wqctl("status").stdout
    assert "\nwqd_queue_messages_delayed 3\n" in api.request("GET", "/metrics").text
    per_object = api.request("GET", "/metrics/per-object").text
    assert '\nwqd_exchange_messages_delayed{vhost="/",exchange="later"} 3\n' in per_object


def test_the_first_rates_asked_for_are_of_the_last_seconds(broker):
    api, channel = Api(broker.http_url), broker.channel()
    manager = api.add_user("management")
    for name in ("watched", "q"):
        channel.declare_queue(name)
        channel.put(name, *[b""] * 100)

    def rate(asker, path, key="publish"):
        found = asker.get(path)
        found = found[0] if isinstance(found, list) else found
        return found["message_stats"][f"{key}_details"]["rate"]

    def rates():
        paths = ("queues/$V/q", "vhosts/$V", "channels", "overview")
        return [*(rate(api, path) for path in paths), rate(manager, "overview"),
                rate(api, "exchanges/$V/amq.default", "publish_in")]

    assert rate(api, "queues/$V/watched") > 0
    wait_until(lambda: rate(api, "queues/$V/watched") == 0, "the rate to fall", timeout=30)
    assert rates() == [0] * 6
    channel.put("q", *[b""] * 100)
    assert min(rates()) > 10


def test_a_growing_depth_has_a_rate(broker):
    api, channel = Api(broker.http_url), broker.channel()
    channel.declare_queue("q")

    def all_grow():
        channel.put("q", b"", delivery_mode=1)
        found = api.get("queues/$V/q"), api.get("vhosts/$V"), api.get("overview")["queue_totals"]
        return all(each["messages_details"]["rate"] > 0 for each in found)

    wait_until(all_grow, "the depths to have rates")
