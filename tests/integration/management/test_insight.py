"""The past, what needs attention, where a key would go, and logins that outlast the broker."""

import pytest

from support import wait_until
from support.controls import HOUR, MINUTE, ControlledBroker
from support.management import Api

LAST_HOUR = "lengths_age=3600&lengths_incr=600&msg_rates_age=3600&msg_rates_incr=600"


@pytest.fixture
def broker(tmp_path):
    started = ControlledBroker(tmp_path).start()
    yield started
    started.finish()


def values(details):
    return [each["sample"] for each in details["samples"]]


def wait_for_sample(api, queue, ready):
    """An unrecorded change is spread over the last seconds, so only a recorded one stays level."""
    path = f"queues/$V/{queue}?lengths_age=1&lengths_incr=1"
    wait_until(lambda: values(api.get(path)["messages_ready_details"]) == [ready] * 2, "a sample")


def concerns(api):
    return {kind: {item["name"]: item["amount"] for item in found["items"]}
            for kind, found in api.get("attention").items() if found["count"] > 0}


def test_samples_give_the_past_of_what_the_user_may_see(broker):
    api, channel = Api(broker.http_url), broker.channel()
    other = Api(broker.http_url, "other")
    other.put("vhosts/$V")
    other.add_queue("few")
    other.publish("few")
    channel.put(channel.declare_queue("jobs"), *[b""] * 100)
    wait_for_sample(api, "jobs", 100)
    broker.advance(2 * HOUR)

    for path in "queues/$V/jobs?", "vhosts/$V?", "queues/$V?", "vhosts?name=/&":
        found = api.get(path + LAST_HOUR)
        found = found[0] if isinstance(found, list) else found
        assert values(found["messages_details"]) == [100] * 7
        assert values(found["message_stats"]["publish_details"]) == [100] * 7
    details = api.get("overview?" + LAST_HOUR)["queue_totals"]["messages_ready_details"]
    assert (values(details), details["avg"], details["avg_rate"]) == ([101] * 7, 101, 0)
    times = [each["timestamp"] for each in details["samples"]]
    assert times == list(range(times[0] // 600_000 * 600_000, 0, -600_000)[:7])
    seen = other.add_user("management").get("overview?" + LAST_HOUR)
    assert values(seen["queue_totals"]["messages_details"]) == [1] * 7

    assert "samples" not in api.get("queues/$V/jobs?lengths_age=60")["messages_details"]
    assert api.refusal("GET", "overview?lengths_age=100000&lengths_incr=1") == (
        "Invalid range parameters: age 100000, incr 1")


def test_a_growing_queue_is_not_hidden_by_deeper_idle_ones(broker):
    api, channel = Api(broker.http_url), broker.channel()
    for number in range(8):
        channel.put(channel.declare_queue(f"idle{number}"), *[b""] * (50 + number))
    channel.put(channel.declare_queue("full", {"x-max-length": 0}), b"", b"")
    wait_for_sample(api, "idle7", 57)
    broker.advance(2 * MINUTE)
    channel.put(channel.declare_queue("growing"), *[b""] * 5)
    assert "growing" not in concerns(api)
    broker.advance(11_000)
    api.call("POST", "queues/$V/idle7/pause")

    assert concerns(api) == {
        "growing": {"growing": 5}, "dropping": {"full": 2}, "paused": {"idle7": 57},
        "no_consumer": {f"idle{number}": 50 + number for number in range(2, 7)}}
    assert api.get("attention")["no_consumer"]["count"] == 8
    assert api.get("queues/$V/full")["dropped_by_reason"] == {"maxlen": 2}
    assert concerns(api.add_user("management", None)) == {}
    broker.advance(HOUR)
    assert "dropping" not in concerns(api)


def test_trying_a_route_publishes_and_counts_nothing(api, channel):
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "headers"})
    channel.bind(channel.declare_queue("eu"), "later", arguments={"region": "eu"})

    def trial(**headers):
        return api.post("exchanges/$V/later/route", routing_key="", headers=headers)

    assert trial(region="us") == {"queues": [], "count": 0, "delay_ms": 0}
    assert trial(region="eu", **{"x-delay": 9}) == {"queues": ["eu"], "count": 1, "delay_ms": 9}
    stats = api.get("exchanges/$V/later")["message_stats"]
    assert (stats["publish_in"], stats["publish_out"], channel.count("eu")) == (0, 0, 0)


def test_many_queues_are_listed_counted_and_drawn_in_steps(api):
    names = [f"q{number * 7919 % 1500:04}" for number in range(1500)]
    api.post("definitions/$V", queues=[{"name": name} for name in names], bindings=[
        {"source": "amq.fanout", "destination": name, "destination_type": "queue"}
        for name in names])
    api.publish("", exchange="amq.fanout")
    api.publish("q0700")

    def page(query):
        return [item["name"] for item in api.get(f"queues/$V?page_size=10&{query}")["items"]]

    assert api.names("queues/$V?columns=name") == sorted(names)
    assert page("page=77") == sorted(names)[760:770]
    assert page("page=1&sort=messages&sort_reverse=true")[:2] == ["q0700", "q1499"]
    assert api.get("vhosts/$V")["messages"] == 1501
    bound = api.get("exchanges/$V/amq.fanout/bindings/source")
    assert [binding["destination"] for binding in bound] == names
    paths = api.get("exchanges/$V/amq.fanout/paths")
    assert (len(paths["items"]), paths["more"]) == (30, True)


def test_many_consumers_and_bindings_of_one_queue_are_all_given(broker):
    api, channel = Api(broker.http_url), broker.channel()
    names = [f"n{number}" for number in range(600)]
    for queue in "jobs", "other":
        channel.declare_queue(queue)
        for name in names:
            channel.send("basic.consume", queue=queue, consumer_tag=queue + name, nowait=True)
            channel.send("queue.bind", queue=queue, exchange="amq.direct", routing_key=name,
                         nowait=True)
    channel.sync()

    queue = api.get("queues/$V/jobs?columns=name,consumer_details")
    assert [each["consumer_tag"] for each in queue.pop("consumer_details")] == [
        "jobs" + name for name in names]
    assert queue == {"name": "jobs"} == api.get("queues/$V/jobs?columns=name")
    assert list(api.get("queues/$V/jobs?columns=consumer_details")) == ["consumer_details"]
    assert "consumer_details" not in api.get("queues/$V/jobs?without_consumers=true")
    [found] = api.get("queues/$V/jobs/consumers?name=n599")
    assert found["consumer_tag"] == "jobsn599"
    assert [each["routing_key"] for each in api.get("queues/$V/jobs/bindings")] == ["jobs", *names]


def test_connections_are_found_by_client_name_and_user(broker):
    login = Api(broker.http_url).add_user("").login
    broker.connect(properties={"connection_name": "billing"})
    broker.connect(user=login[0], password=login[1], properties={"connection_name": "web"})
    for text, found, other in ("BILL", "billing", "web"), (login[0], "web", "billing"):
        listed = broker.wqctl("connections", "--name", text).stdout
        assert found in listed and other not in listed


def test_a_renewal_key_outlasts_a_crash_but_not_its_password_or_a_week_unused(broker):
    api = Api(broker.http_url)
    name, password = api.add_user("management").login

    def log_in(**fields):
        return broker.http("POST", "/api/login", {"username": name, **fields}, auth=None)

    assert "renewal" not in log_in(password=password).json()
    used, unused = (log_in(password=password, remember=True).json() for _ in range(2))
    broker.crash()
    bearer = {"Authorization": f"Bearer {used['token']}"}
    assert broker.http("GET", "/api/whoami", headers=bearer).status == 401
    assert used["renewal"] not in str(api.get("definitions"))
    assert log_in(renewal=used["renewal"], username="guest").status == 401
    assert log_in(renewal="").status == 401
    for _ in range(2):
        broker.advance(5 * 24 * HOUR)
        assert log_in(renewal=used["renewal"]).json()["name"] == name
    assert log_in(renewal=unused["renewal"]).status == 401
    api.put(f"users/{name}", password="other", tags="management")
    broker.crash()
    assert log_in(renewal=used["renewal"]).status == 401
