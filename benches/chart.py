"""Draw each suite as a row of dots: freshet's lead over the fastest batch engine in each case."""

from itertools import groupby
from math import log2

from figures import Contest

BATCH_ENGINES = {"duckdb", "chdb", "polars"}
TICKS = [0.5, 1, 2, 4, 8, 16]
WIDTH, LEFT, RIGHT, TOP, ROW = 640, 100, 30, 56, 24
MET, MISSED = "#1f6fb2", "#d9730d"


def chart(contests: list[Contest]) -> str:
    suites = [
        (suite, dots)
        for suite, some in groupby(contests, lambda contest: contest.case.suite)
        if (dots := [dot for contest in some if (dot := _dot(contest))])
    ]
    bottom = TOP + ROW * len(suites)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="22" font-weight="bold">Times as fast as the fastest batch engine</text>',
        (
            f'<text x="12" y="41">A dot is a query and a bar is the goal: <tspan fill="{MET}">met'
            f'</tspan> or <tspan fill="{MISSED}">missed</tspan>.</text>'
        ),
    ]
    for tick in TICKS:
        colour = "#555" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{_x(tick)} {TOP}V{bottom}" stroke="{colour}"/>')
        parts.append(f'<text x="{_x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}</text>')
    for row, (suite, dots) in enumerate(suites):
        y = TOP + ROW * row + ROW // 2
        parts.append(f'<text x="12" y="{y + 4}">{suite}</text>')
        parts.append(f'<path d="M{_x(dots[0][1])} {y - 9}v18" stroke="black" stroke-width="2"/>')
        for lead, goal in dots:
            colour = MET if lead >= goal else MISSED
            parts.append(f'<circle cx="{_x(lead)}" cy="{y}" r="5" fill="{colour}" opacity=".7"/>')
    size = f'width="{WIDTH}" height="{bottom + 26}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def _dot(contest: Contest) -> tuple[float, float] | None:
    """The least lead, and its goal."""
    rivals = (rival for rival in contest.rivals if rival.engine in BATCH_ENGINES)
    leads = ((contest.lead(rival), contest.case.goals[rival.engine]) for rival in rivals)
    return min(((lead, goal) for lead, goal in leads if lead), default=None)


def _x(ratio: float) -> int:
    """On a logarithmic axis. A ratio beyond it is drawn just past its end."""
    share = log2(ratio / TICKS[0]) / log2(TICKS[-1] / TICKS[0])
    return round(LEFT + (WIDTH - LEFT - RIGHT) * min(max(share, -0.03), 1.03))
