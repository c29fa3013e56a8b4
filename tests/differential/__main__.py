"""Plays the same random operations against two AMQP brokers and reports where they differ.

Run it from the repository's root. It exits with 1 if it finds a difference that is not a listed
departure, and prints the seed and the shortest sequence that still shows it.
"""

import argparse
import collections
import functools
import multiprocessing
import sys
import time
from typing import NamedTuple

from .departures import DEPARTURES, Seen
from .operations import Generator, Operation
from .player import Player, Target
from .quorum import QuorumGenerator

# Brokers finish some work in the background, so they get this long to come to agree.
CATCH_UP_SECONDS = 0.4
# An operation can overtake such work. A difference counts if it shows again at these slower paces.
REPLAY_PAUSES = (0.005, 0.03)


class Difference(NamedTuple):
    """The last of the operations had another effect on the candidate than on the reference."""

    operations: list[Operation]
    reference: Seen
    candidate: Seen

    def departure(self) -> str | None:
        return next((name for name, applies in DEPARTURES.items()
                     if applies(self.operations, self.reference, self.candidate)), None)

    def __str__(self) -> str:
        lines = [f"  {operation}" for operation in self.operations]
        for key in sorted(self.reference.keys() | self.candidate.keys()):
            if self.reference.get(key) != self.candidate.get(key):
                lines += [f"  {key}", f"    reference: {self.reference.get(key)}",
                          f"    candidate: {self.candidate.get(key)}"]
        return "\n".join(lines)


def play(targets: list[Target], operations: list[Operation],
         pause: float = 0) -> Difference | None:
    with Player(targets[0]) as reference, Player(targets[1]) as candidate:
        for done, operation in enumerate(operations, 1):
            reference.perform(operation)
            candidate.perform(operation)
            deadline = time.monotonic() + CATCH_UP_SECONDS
            time.sleep(pause)
            while (expected := reference.observe()) != (actual := candidate.observe()):
                if time.monotonic() > deadline:
                    return Difference(operations[:done], expected, actual)
                time.sleep(0.002)
    return None


def shrink(targets: list[Target], difference: Difference) -> Difference:
    """Leaves out ever smaller runs of operations, for as long as an unlisted difference remains."""
    size = len(difference.operations)
    while size := size // 2:
        end = len(difference.operations) - 1
        while end > 0:
            start = max(end - size, 0)
            fewer = difference.operations[:start] + difference.operations[end:]
            found = play(targets, fewer, REPLAY_PAUSES[0])
            if found and not found.departure():
                difference = found
            end = min(start, len(difference.operations) - 1)
    return difference


def judge(options: argparse.Namespace, seed: int) -> tuple[str, str]:
    """The verdict on one seed, and a report if it is "different"."""
    targets = list(map(Target, (options.reference, options.candidate),
                       options.policies or (None, None)))
    generator = (QuorumGenerator if options.quorum else Generator)(seed, bool(options.policies))
    operations = generator.operations(options.operations)
    for pause in (0, *REPLAY_PAUSES):
        difference = play(targets, operations, pause)
        if difference is None:
            return "alike at a slower pace" if pause else "alike", ""
        if departure := difference.departure():
            return f"alike up to a departure ({departure})", ""
    return "different", f"seed {seed}:\n{shrink(targets, difference)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.differential", description=__doc__)
    parser.add_argument("reference", help="RabbitMQ's URL, such as amqp://127.0.0.1:5673")
    parser.add_argument("candidate", help="wqd's URL")
    parser.add_argument("--policies", nargs=2, metavar="HTTP_URL",
                        help="change policies too, through the HTTP APIs of the two")
    parser.add_argument("--quorum", action="store_true", help="use quorum queues")
    parser.add_argument("--seed", type=int, default=1, help="of the first sequence (default: 1)")
    parser.add_argument("--sequences", type=int, default=1000, help="default: 1000")
    parser.add_argument("--operations", type=int, default=50, help="in each (default: 50)")
    parser.add_argument("--jobs", type=int, default=4, help="sequences at a time (default: 4)")
    parser.add_argument("--stop-after", type=int, default=5, help="differences (default: 5)")
    options = parser.parse_args()

    verdicts: collections.Counter[str] = collections.Counter()
    seeds = range(options.seed, options.seed + options.sequences)
    judge_seed = functools.partial(judge, options)
    with multiprocessing.Pool(options.jobs) as pool:
        for first in range(0, len(seeds), 10 * options.jobs):
            # A batch runs to its end, so that every play cleans up after itself.
            for verdict, report in pool.imap(judge_seed, seeds[first:first + 10 * options.jobs]):
                verdicts[verdict] += 1
                if report:
                    print(report, flush=True)
            if verdicts["different"] >= options.stop_after:
                break
    for verdict, count in verdicts.most_common():
        if count:
            print(f"{count} {verdict}")
    return 1 if verdicts["different"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"a broker did not answer: {error}")
