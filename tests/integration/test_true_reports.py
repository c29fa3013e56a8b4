"""Repairs, publishes and imports take only what was asked about, and say what became of it."""

import json

import pytest

from support import refused, wait_until
from support.management import Api, assert_has

KEYED = {"x-message-deduplication": True}


def key(value):
    return {"x-deduplication-header": value}


@pytest.fixture
def api(broker):
    return Api(broker.http_url)


@pytest.fixture
def channel(broker):
    channel = broker.channel()
    channel.declare_queue("jobs")
    return channel


@pytest.mark.parametrize("change", ["remove?grep=task", "move?target=other&grep=task"])
def test_a_change_as_of_a_listing_leaves_what_came_since(api, channel, change):
    channel.declare_queue("other")
    channel.declare_queue("ranked", {"x-max-priority": 5})
    channel.put("ranked", "old task")
    as_of = api.get("queues/$V/ranked/messages")["as_of"]
    channel.put("ranked", "urgent task", priority=5)
    channel.put("ranked", "new task")
    assert api.post(f"queues/$V/ranked/{change}&as_of={as_of}")["done"] == 1
    assert channel.drain_bodies("ranked") == [b"urgent task", b"new task"]


@pytest.mark.parametrize("later", [[], [b"new"]])
def test_a_purge_as_of_a_count_leaves_what_came_or_came_back(api, channel, later):
    channel.put("jobs", "held", "counted")
    held = channel.get("jobs")
    as_of = api.get("queues/$V/jobs")["as_of"]
    channel.put("jobs", *later)
    channel.reject(held, requeue=True)
    channel.sync()
    assert api.call("DELETE", f"queues/$V/jobs/contents?as_of={as_of}")["done"] == 1
    assert channel.drain_bodies("jobs") == [b"held", *later]


def test_as_of_is_refused_if_it_is_garbled_or_of_another_queue_or_boot(broker, api, channel):
    channel.put("jobs", "task")
    channel.declare_queue("other")
    as_of, others = (api.get(f"queues/$V/{name}")["as_of"] for name in ("jobs", "other"))
    for wrong in "", "x", as_of + "_", others:
        api.refusal("DELETE", f"queues/$V/jobs/contents?as_of={wrong}")
    broker.restart()
    assert "look again" in Api(broker.http_url).refusal(
        "POST", f"queues/$V/jobs/remove?grep=task&as_of={as_of}")
    assert broker.channel().count("jobs") == 1


def test_a_dry_run_of_redrive_names_the_destinations(broker, channel):
    channel.declare_queue("work", {"x-delivery-limit": 0})
    channel.put("work", "poison")
    channel.reject(channel.get("work"), requeue=True)
    channel.put("work", *"abcde", headers={"x-death": [{"queue": "jobs"}]})
    assert broker.wqctl("redrive", "work", "--dry-run").stdout == (
        "would redrive 6 messages\n  5 to 'jobs'\n  1 to 'work'\n")
    assert broker.wqctl("redrive", "work", "--state", "parked").stdout == "redrove 1 message\n"
    assert channel.count("work") == 6


@pytest.mark.parametrize("command", ["move jobs brief", "move jobs brief --dry-run",
                                     "publish brief hello", "import brief"])
def test_a_persistent_message_in_a_queue_that_is_not_durable_is_warned_of(broker, channel, command):
    channel.declare_queue("brief", durable=False)
    channel.put("jobs", "task")
    channel.put("jobs", "transient", delivery_mode=1)
    line = json.dumps({"payload": "task", "properties": {"delivery_mode": 2}})
    assert "'brief' is not durable, so a restart will lose 1 persistent message" in broker.wqctl(
        *command.split(), input=line).stderr


@pytest.mark.parametrize("dry_run", ["true", "false"])
def test_what_stays_is_counted_by_its_reason(api, channel, dry_run):
    channel.declare_queue("small", KEYED | {"x-max-length": 3})
    channel.put("small", "first", headers=key("a"))
    channel.put("jobs", "held")
    channel.get("jobs")
    for value in "abbcde":
        channel.put("jobs", value, headers=key(value))
    assert_has(api.post(f"queues/$V/jobs/move?target=small&dry_run={dry_run}"), done=2, skipped=5,
               skipped_by_reason={"unacked": 1, "duplicate": 2, "target_full": 2},
               destinations=[{"queue": "small", "messages": 2}])


def test_wqctl_names_a_duplicate_as_the_reason(broker, channel):
    channel.declare_queue("keyed", KEYED)
    for queue in "jobs", "keyed":
        channel.put(queue, "task", headers=key("a"))
    assert broker.wqctl("move", "jobs", "keyed", status=1).stdout == (
        "moved 0 messages; 1 left in place (1 with a duplicate in the queue to go to)\n")


def test_a_duplicate_is_not_said_to_be_published_or_imported(broker, channel):
    channel.declare_queue("keyed", KEYED)
    publish = "publish", "keyed", "task", "--header", "x-deduplication-header=a"
    broker.wqctl(*publish)
    assert "duplicate" in broker.wqctl(*publish, status=1).stderr
    lines = "".join(json.dumps({"payload": "task", "properties": {"headers": key(value)}}) + "\n"
                    for value in "abb")
    assert broker.wqctl("import", "keyed", input=lines, status=1).stdout == (
        "imported 1 message; 2 left out as duplicates\n")


def test_duplicates_leave_the_source_of_an_import(broker, channel):
    channel.declare_queue("keyed", KEYED)
    for value in "aaba":
        channel.put("jobs", value, headers=key(value))
    done = broker.wqctl("import", "keyed", "--from", broker.url, "--from-queue", "jobs", "--json",
                        status=1)
    assert_has(json.loads(done.stdout), imported=2, duplicates=2)
    assert (channel.count("jobs"), channel.drain_bodies("keyed")) == (0, [b"a", b"b"])


@pytest.mark.parametrize("limit", [{"x-max-length": 0}, {"x-max-length-bytes": 2},
                                   {"x-message-ttl": 0}])
def test_a_publish_that_is_dropped_at_once_fails_unless_a_consumer_takes_it(broker, channel, limit):
    channel.declare_queue("strict", limit)
    assert "dropped" in broker.wqctl("publish", "strict", "task", status=1).stderr
    channel.consume("strict")
    broker.wqctl("publish", "strict", "taken")
    assert channel.delivery().body == b"taken"


def test_removing_an_unacked_task_tells_how_to_free_its_worker(broker, channel):
    channel.put("jobs", "stuck")
    channel.consume("jobs", consumer_tag="worker-1")
    channel.delivery()
    said = broker.wqctl("remove", "jobs", "--grep", "stuck").stderr
    assert "still holds a slot" in said and "'worker-1'" in said
    broker.wqctl(*said.split("`")[1].split()[1:])
    with refused(320, scope="connection"):
        channel.client.wait_for_close()


def test_a_move_takes_the_messages_that_wait_for_the_room_it_makes(api, channel):
    channel.declare_queue("small", {"x-max-length": 2, "x-overflow": "reject-publish"})
    later = channel.declare_exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.bind("small", later)
    channel.put("", *"abcdef", exchange=later, headers={"x-delay": 1})
    wait_until(lambda: api.get("queues/$V/small")["messages_delayed"] == 4)
    assert api.post("queues/$V/small/move?target=jobs")["done"] == 6


def test_a_move_misses_no_backoff_that_ends_meanwhile(api, channel):
    total = 20_000
    channel.declare_queue("retries", {"x-delayed-retry-min": 300, "x-delayed-retry-type": "all"})
    channel.put("retries", *["task"] * total)
    channel.consume("retries", consumer_tag="worker")
    last = channel.deliveries(total)[-1]
    channel.call("basic.cancel", consumer_tag="worker")
    channel.nack(last, requeue=True, multiple=True)
    channel.sync()
    wait_until(lambda: channel.count("retries") > 0, "the first backoffs to end")
    assert api.post("queues/$V/retries/move?target=jobs")["done"] == total
