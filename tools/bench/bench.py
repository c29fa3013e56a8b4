"""Measures the figures of docs/performance.md. Run it with nothing else busy."""

import argparse
import resource
from pathlib import Path

import disk
import failover
import finding
import groups
import history
import scale
import stalls
import throughput

GROUPS = {group.__name__: group for group in (
    throughput.throughput, throughput.latency, throughput.aging, scale.backlog, scale.pinning,
    scale.idling, scale.starting, scale.growth, scale.delays, stalls.stalls,
    groups.groups, groups.fairness,
    disk.compaction, disk.writes, failover.replicated, failover.cluster, finding.finding,
    history.history)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("--rabbitmq", metavar="URL", help="measure this RabbitMQ beside wqd")
    parser.add_argument("--dir", type=Path, default=Path("/var/tmp"),
                        help="where the stores go, 11 GiB at most (default: %(default)s)")
    parser.add_argument("groups", nargs="*", metavar="GROUP",
                        help=f"any of {', '.join(GROUPS)} (default: all)")
    options = parser.parse_args()
    for name in options.groups:
        if name not in GROUPS:
            parser.error(f"there is no group '{name}'")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in options.groups or GROUPS:
        for what, figure in GROUPS[name](options.dir, options.rabbitmq):
            print(f"{what:56} {figure}", flush=True)


if __name__ == "__main__":
    main()
