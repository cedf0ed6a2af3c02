"""Turns the figures of comparisons into a table and a chart."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from turns import Figures


@dataclass(frozen=True)
class Result:
    """One workload's figures: for each side's label, those of every round."""

    workload: str
    loopback: bool
    rounds: dict[str, list[Figures]]

    @property
    def title(self) -> str:
        return f"`{self.workload}`" + (", loopback" if self.loopback else "")

    def median(self, label: str, figure: Callable[[Figures], float]) -> float:
        return statistics.median(map(figure, self.rounds[label]))

    def speed(self, label: str) -> str:
        def of(name: str) -> float:
            return self.median(label, lambda figures: figures[name])

        if self.workload.startswith("small"):
            return f"{of('p50_us'):.0f} µs, p99 {of('p99_us'):.0f}"
        if self.workload.startswith("dense"):
            return f"{of('steps_per_s'):.1f} steps/s"
        speed = f"{of('rows_per_s') / 1e6:.2f} M rows/s"
        if self.workload.startswith("fresh"):
            share = of("fourth_second_rows_per_s") / of("rows_per_s")
            return f"{speed}; {share:.2f} of that in second 4"
        return speed

    def ratios(self, label: str) -> list[float]:
        """For each round, the first side's rate over this side's."""
        pairs = zip(next(iter(self.rounds.values())), self.rounds[label], strict=True)
        return [first["steps_per_s"] / this["steps_per_s"] for first, this in pairs]

    def cpu_ns_a_row(self, label: str, end: str) -> float:
        return self.median(label, lambda f: 1e9 * f[f"{end}_cores"] / f["rows_per_s"])


def table(results: list[Result]) -> str:
    rows = [["workload", "side", "speed", "ratio", "server ns/row", "client ns/row"], ["---"] * 6]
    for result in results:
        for i, label in enumerate(result.rounds):
            title, ratio = ("", _with_range(result.ratios(label))) if i else (result.title, "")
            cpu = [f"{result.cpu_ns_a_row(label, end):,.0f}" for end in ("server", "client")]
            rows.append([title, label, result.speed(label), ratio, *cpu])
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def _with_range(ratios: list[float]) -> str:
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"**{statistics.median(ratios):.2f}**{spread}"


def chart(results: list[Result], peer: str) -> str:
    """A pair of bars for each comparison with the peer, whose bars all have one length."""
    shown = [result for result in results if peer in result.rounds and not result.loopback]
    ratios = [statistics.median(result.ratios(peer)) for result in shown]
    unit = 320 / max(1, *ratios)
    heading = "Calls a second between two hosts, one copy, no TLS (longer is faster)"
    shapes = [f'<text x="16" y="28" font-weight="bold">{heading}</text>']
    for i, (result, ratio) in enumerate(zip(shown, ratios, strict=True)):
        top, ours = 48 + 64 * i, next(iter(result.rounds))
        shapes.append(f'<text x="16" y="{top + 28}">{escape(result.workload)}</text>')
        for y, length, colour, caption in (
            (top, ratio * unit, "#1f6feb", f"{ours}, {result.speed(ours)} ({ratio:.1f} times)"),
            (top + 24, unit, "#afb8c1", f"{peer}, {result.speed(peer)}"),
        ):
            shapes.append(
                f'<rect x="136" y="{y}" width="{length:.0f}" height="21" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{144 + length:.0f}" y="{y + 16}">{escape(caption)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg"'
        f' viewBox="0 0 760 {48 + 64 * len(shown)}" width="760"'
        ' font-family="sans-serif" font-size="14" fill="#1f2328">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
