"""Books one node's meter among the ranks that ran there.

Every rank read the whole meter, and took its siblings for other processes. So the total and idle
are taken once, each rank keeps its own share, and what is left belongs to other processes.
"""

from collections.abc import Collection, Sequence
from itertools import product

from greencc.profile.combine import APPORTIONED, add_runs, scaled
from greencc.profile.model import BY_COLUMN, TABLES, Domain, Power, Run, Totals
from greencc.profile.ranks.spans import seconds_covered

_CODE_TABLES = [table for table in TABLES if table not in ("power", "domains", "shares")]


def book_node(runs: Sequence[Run], power: Sequence[Power], in_total: Collection[str]) -> Run:
    """The ranks as one run, given the node's meter and the domains that make its total."""
    node, seconds = add_runs(runs), seconds_covered(runs)
    if not in_total:  # a model gives each rank its own energy alone
        return node

    def settle(
        account: Totals | Domain, parts: Sequence[Totals | Domain], domains: Collection[str]
    ) -> float:
        # Anything that ran during a baseline raised it, so the lowest is the best.
        idle_watts = min(
            part.idle_joules / run.totals.wall_seconds
            for part, run in zip(parts, runs, strict=True)
        )
        joules = sum(row.joules for row in power if row.domain in domains)
        return _settle(account, joules, idle_watts * seconds)

    scale_code(node, settle(node.totals, [run.totals for run in runs], in_total))
    for index, domain in enumerate(node.domains):
        scale = settle(domain, [run.domains[index] for run in runs], [domain.name])
        for share in node.shares:
            if share.domain == domain.name:
                share.joules *= scale
    return node


def scale_code(run: Run, scale: float) -> None:
    """Multiply the joules that were apportioned to code, threads and regions."""
    for table in _CODE_TABLES:
        if table in BY_COLUMN:
            setattr(run, table, scaled(getattr(run, table), scale))
            continue
        for row, amount in product(getattr(run, table), APPORTIONED):
            if hasattr(row, amount):
                setattr(row, amount, getattr(row, amount) * scale)


def _settle(account: Totals | Domain, total_joules: float, idle_joules: float) -> float:
    """Make the parts add up to the total. Returns the factor by which the ranks' claims were cut.

    Each rank estimated its share by itself, so together they may claim more than there is.
    """
    account.total_joules, account.idle_joules = total_joules, min(idle_joules, total_joules)
    active = total_joules - account.idle_joules
    claimed = account.program_joules + account.probe_joules
    scale = active / claimed if claimed > active else 1.0
    account.program_joules *= scale
    account.probe_joules *= scale
    account.other_joules = max(active - claimed, 0.0)
    return scale
