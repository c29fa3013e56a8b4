"""wqctl remove, move and redrive never lose or double a message."""

import json
import signal

import pytest

from support import night_shift, wait_until
from support.night_shift import declare_with_dead_letters, numbers_in, task_lines

# With -D the broker stays the test's own child. The count is that of the thread that commits.
KILL_AT_THIRD_SYNC = ["strace", "-D", "-f", "-o", "/dev/null", "-e", "trace=fdatasync",
                      "-e", "inject=fdatasync:signal=KILL:when=3"]


def fill(broker, queue, numbers):
    broker.wqctl("import", queue, input=task_lines(numbers))


def test_the_night_shift(broker):
    night_shift.make_trouble(broker, "jobs", "dead", failing_body="it never ends")

    [failing] = broker.dump("jobs", "--header", f"task={night_shift.FAILING}")
    assert (failing["state"], failing["payload"]) == ("unacked", "it never ends")
    assert failing["holder"]["consumer_tag"] == night_shift.WORKER

    assert broker.wqctl("remove", "jobs", "--id", failing["id"]).stdout == "removed 1 message\n"
    assert broker.wqctl("redrive", "dead").stdout == f"redrove {len(night_shift.DEAD)} messages\n"
    night_shift.assert_put_right(broker, "jobs", "dead")


def test_filters_pick_what_is_moved_and_a_dry_run_changes_nothing(broker):
    for queue in ("a", "b"):
        broker.wqctl("declare", queue)
    fill(broker, "a", range(30))

    assert broker.wqctl("move", "a", "b", "--dry-run").stdout == "would move 30 messages\n"
    assert broker.wqctl("remove", "a", "--grep", "2", "--dry-run").stdout == (
        "would remove 12 messages\n")
    assert numbers_in(broker, "a") == list(range(30))

    broker.wqctl("move", "a", "b", "--header", "task=17")
    broker.wqctl("move", "a", "b", "--grep", "2", "--state", "ready", "--limit", 3)
    assert numbers_in(broker, "b") == [17, 2, 12, 20]
    result = json.loads(broker.wqctl("move", "a", "b", "--json").stdout)
    assert (result["done"], result["skipped"]) == (26, 0)
    assert numbers_in(broker, "a") == []


@pytest.mark.parametrize("flags", [[], ["--grep", ""], ["--id", "1-1", "--id", "1-2"],
                                   ["--grep", "1", "--limit", "0"]])
def test_remove_refuses_a_call_that_could_take_other_than_was_meant(broker, flags):
    broker.wqctl("declare", "jobs")
    fill(broker, "jobs", range(3))
    broker.wqctl("remove", "jobs", *flags, status=2)
    assert numbers_in(broker, "jobs") == [0, 1, 2]


def test_removing_an_id_that_is_not_there_fails(broker):
    broker.wqctl("declare", "jobs")
    assert "no message 9-9" in broker.wqctl("remove", "jobs", "--id", "9-9", status=1).stderr


@pytest.mark.parametrize("overflow", ["reject-publish", "drop-head"])
def test_what_a_full_target_cannot_take_stays(broker, overflow):
    broker.wqctl("declare", "a")
    broker.wqctl("declare", "b", "--arg", "x-max-length=4", "--arg", f"x-overflow={overflow}")
    fill(broker, "a", range(10))
    assert broker.wqctl("move", "a", "b", status=1).stdout.startswith(
        "moved 4 messages; 6 left in place")
    assert (numbers_in(broker, "b"), numbers_in(broker, "a")) == ([0, 1, 2, 3], [4, 5, 6, 7, 8, 9])


def test_a_move_to_a_missing_queue_names_it_and_moves_nothing(broker):
    broker.wqctl("declare", "a")
    fill(broker, "a", range(3))
    assert "'nowhere'" in broker.wqctl("move", "a", "nowhere", status=1).stderr
    assert numbers_in(broker, "a") == [0, 1, 2]


def test_dead_letters_go_each_to_its_own_queue_and_stay_if_that_is_gone(broker):
    channel = broker.channel()
    for number, queue in enumerate(["mail", "video", "gone"]):
        declare_with_dead_letters(channel, queue, "dead")
        fill(broker, queue, [number])
        channel.reject(channel.get(queue), requeue=False)
    channel.wait_for_count("dead", 3)
    fill(broker, "dead", [3])
    broker.wqctl("delete", "gone")

    assert broker.wqctl("redrive", "dead", status=1).stdout.startswith(
        "redrove 2 messages; 1 left in place")
    assert [numbers_in(broker, queue) for queue in ("mail", "video", "dead")] == [[0], [1], [2, 3]]


def test_redrive_takes_only_the_parked_message_of_a_busy_queue(broker):
    channel = broker.channel()
    channel.declare_queue("jobs", {"x-delivery-limit": 0})
    channel.put("jobs", "poison")
    channel.reject(channel.get("jobs"), requeue=True)
    wait_until(lambda: broker.dump("jobs", "--state", "parked"), "the message to be parked")
    channel.put("jobs", "redriven before", headers={"x-death": [{"queue": "jobs"}]})
    channel.put("jobs", "healthy")

    assert broker.wqctl("redrive", "jobs", "--limit", 1).stdout == "redrove 1 message\n"
    assert broker.wqctl("redrive", "jobs").stdout == "redrove 0 messages\n"
    assert channel.drain_bodies("jobs") == [b"redriven before", b"healthy", b"poison"]


@pytest.mark.parametrize("command", ["move dead jobs", "redrive dead", "remove dead --state ready"])
def test_a_crash_part_way_neither_loses_nor_doubles(broker, start_broker, command):
    total = 13_000
    death = {"x-death": [{"queue": "jobs", "reason": "rejected", "count": 1}]}
    properties = json.dumps({"delivery_mode": 2, "headers": death})
    for queue in ("dead", "jobs"):
        broker.wqctl("declare", queue)
    broker.wqctl("import", "dead", input="".join(
        f'{{"payload":"{number}","properties":{properties}}}\n' for number in range(total)))
    broker.stop()

    doomed = start_broker(data_dir=broker.data_dir, wrapper=KILL_AT_THIRD_SYNC)
    assert "the change may have been made" in doomed.wqctl(*command.split(), status=1).stderr
    doomed.wait_for_exit(-signal.SIGKILL)
    broker.start()
    arriving = [] if command.startswith("remove") else list(range(total))
    left = numbers_in(broker, "dead")
    done = total - len(left)
    assert 0 < done < total
    assert (numbers_in(broker, "jobs"), left) == (arriving[:done], list(range(done, total)))

    broker.wqctl(*command.split())
    assert (numbers_in(broker, "jobs"), numbers_in(broker, "dead")) == (arriving, [])
