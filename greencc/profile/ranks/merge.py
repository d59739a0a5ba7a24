"""The profile of a whole job."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from greencc.base.notices import Notice
from greencc.profile.combine import add_runs
from greencc.profile.header import Baseline, PowerModel, RankShare
from greencc.profile.model import Domain, Profile, Run, Totals
from greencc.profile.ranks.job import Rank, job_warnings
from greencc.profile.ranks.node import book_node
from greencc.profile.ranks.spans import add_meters, seconds_covered, shared_meter
from greencc.profile.ranks.step import share_step

# Of the energy above idle. The launcher and the ranks' recorders take some of it on any node.
_TENANT_SHARE = 0.1


def merge(ranks: Sequence[Rank]) -> Profile:
    first, origin = ranks[0].profile, min(rank.run.totals.started_at for rank in ranks)
    hosts: dict[str, list[Rank]] = defaultdict(list)
    for rank in ranks:
        hosts[rank.host].append(rank)
    hosts = {host: share_step(members) for host, members in hosts.items()}

    warnings, nodes, meters = list(job_warnings(ranks)), [], []
    rows: list[RankShare] = []
    for host, members in hosts.items():
        runs = [_with_named_threads(rank) for rank in members]
        meters.append(shared_meter(runs, origin))
        nodes.append(book_node(runs, meters[-1], first.domains))
        rows += _rank_rows(members, nodes[-1])
        if share := _tenant_share(nodes[-1].totals):
            warnings.append(
                Notice(
                    "other-tenants",
                    f"Other tenants took about {share:.0%} of the energy above idle on {host}. It "
                    "is in the total, but not in the ranks' shares",
                    "Run the job on nodes of its own",
                    host,
                )
            )

    run = add_runs(nodes)
    run.power = add_meters(meters)
    run.totals.wall_seconds = seconds_covered([rank.run for rank in ranks])
    idle_watts = run.totals.idle_joules / run.totals.wall_seconds
    return replace(
        first,
        idle=first.idle and Baseline(idle_watts, "the lowest of each node's ranks"),
        model=first.model and _mean_model([rank for members in hosts.values() for rank in members]),
        machine=replace(first.machine, host=", ".join(hosts), rank=None),
        warnings=warnings,
        runs=[run],
        partial=any(rank.profile.partial for rank in ranks),
        ranks=sorted(rows, key=lambda row: row.rank),
    )


def _with_named_threads(rank: Rank) -> Run:
    threads = [
        replace(thread, name=f"{thread.name or '?'} (rank {rank.number})", rank=rank.number)
        for thread in rank.run.threads
    ]
    return replace(rank.run, threads=threads)


def _tenant_share(node: Totals) -> float:
    """Return other tenants' share of the energy above idle, or 0 if it needs no warning."""
    active = node.total_joules - node.idle_joules
    return node.other_joules / active if node.other_joules > _TENANT_SHARE * active else 0.0


def _rank_rows(members: Sequence[Rank], node: Run) -> Iterator[RankShare]:
    joules = _parts(node.totals, [rank.run.totals for rank in members])
    by_domain = {
        domain.name: _parts(domain, [rank.run.domains[index] for rank in members])
        for index, domain in enumerate(node.domains)
    }
    for position, rank in enumerate(members):
        totals = rank.run.totals
        yield RankShare(
            rank=rank.number,
            host=rank.host,
            started_at=totals.started_at,
            exit_code=totals.exit_code,
            wall_seconds=totals.wall_seconds,
            cpu_seconds=totals.cpu_seconds,
            joules=joules[position],
            joules_by_domain={name: parts[position] for name, parts in by_domain.items()},
            counted_instructions=totals.counted_instructions,
            counted_joules=totals.counted_joules,
            node_joules=node.totals.total_joules,
            other_tenants=None if rank.profile.model else bool(_tenant_share(node.totals)),
        )


def _parts(booked: Totals | Domain, claims: Sequence[Totals | Domain]) -> list[float]:
    """The program's joules on a node, divided as its ranks claimed them."""
    claimed = sum(claim.program_joules for claim in claims) or 1
    return [booked.program_joules * claim.program_joules / claimed for claim in claims]


def _mean_model(ranks: Sequence[Rank]) -> PowerModel:
    """Nodes may have different processors. Their watts are weighted by CPU time."""
    models = [rank.profile.model for rank in ranks if rank.profile.model]
    seconds = np.array([rank.run.totals.cpu_seconds for rank in ranks])
    first = models[0]
    names = ["watts", "low_watts", "high_watts"]
    names += ["step_watts", "slope_watts"] if first.tenancy else []
    means = seconds @ [[getattr(m, name) for name in names] for m in models] / (seconds.sum() or 1)
    return replace(
        first,
        name=", ".join(dict.fromkeys(model.name for model in models)),
        fitted=all(model.fitted for model in models),
        **dict(zip(names, means.tolist(), strict=True)),
    )
