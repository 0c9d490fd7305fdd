"""Draws docs/fidelity.png, predicted against measured, and prints the figures of docs/fidelity.md.

python -m benchmarks.fidelity
"""

import json
import statistics

from rabbitsim.render import palette
from rabbitsim.render.plots import axes
from tests.measurements import score
from tests.measurements.test_measurements import COSTS, FOLDER, flapping

MEASURED_RATE = {
    score.prefetch: lambda point: point["msgs_per_s"],
    score.fairness: lambda point: point["messages"] / point["makespan_s"],
    score.publishing: lambda point: point["msgs_per_s"],
    score.rpc: lambda point: point["calls_per_s"],
}

plot = axes.new_plot(4.2)
ax = plot.add_subplot()
axes.style(ax, "Predicted against measured, RabbitMQ 4.0.5", "prediction's error (%)", "measured (messages per second)")
ax.axhspan(-5, 5, color="#E4E7EB", alpha=0.5, linewidth=0)
ax.axhline(0, color=palette.GREY, linewidth=0.8)
entries, errors = [], []
for (scorer, rate), colour, marker in zip(MEASURED_RATE.items(), palette.SERIES, "osD^", strict=False):
    points = [p for p in json.loads((FOLDER / f"{scorer.__name__}.json").read_bytes()) if not p.get("cpu_bound")]
    own = [100 * scorer(point) for point in points]
    entries.append(
        (ax.scatter(list(map(rate, points)), own, s=24, c=colour, marker=marker, alpha=0.8), scorer.__name__)
    )
    errors += [(abs(error), point["id"]) for error, point in zip(own, points, strict=True)]
ax.set(xscale="log", ylim=(-8, 8))
ax.xaxis.set_major_formatter("{x:,.0f}")
axes.legend(ax, entries)
(FOLDER.parents[1] / "docs" / "fidelity.png").write_bytes(plot.png())

print(f"{len(errors)} points; median error {statistics.median(e for e, _ in errors):.1f}%")
print("worst:", ", ".join(f"{name} {error:.1f}%" for error, name in sorted(errors)[:-4:-1]))
for offered, name in ((50, "r50"), (300, "r300"), (1000, "r1000"), (None, "rmax")):
    point, (churn, bystander) = COSTS[f"saturation-connection_and_channel-{name}"], flapping(offered)
    print(
        f"offered {offered}: {churn:.0f} a second, bystander p50 {bystander:.2f} ms; "
        f"measured {point['achieved_per_s']:.0f} on {point['broker_cores']} cores, {point['bystander_p50_ms']} ms"
    )
