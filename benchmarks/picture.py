"""Draw the README's picture from the published models' coupled scores.

python benchmarks/picture.py docs/results.png
"""

import sys

from zoo.catalog.registry import locate_model
from zoo.core.filenames import COUPLED_FILE
from zoo.core.schemas.metrics import read_metrics
from zoo.evaluation.plots import BLUE, GREY, ORANGE, log_axis, new_figure

DAYS = (1, 5, 10, 30)
QUANTITIES = {
    "lw/flux": "Longwave flux",
    "sw/flux": "Shortwave flux",
    "skin_temperature": "Skin temperature",
    "rain": "Rain",
}


def coupled(name):
    return read_metrics(locate_model(name).parent, COUPLED_FILE)


def draw_chemistry(axes):
    runs = {
        "chemistry-forest": ("chemistry-forest", "", ORANGE),
        "no chemistry": ("chemistry-mlp", "no_chemistry/", GREY),
        "chemistry-mlp": ("chemistry-mlp", "", BLUE),
    }
    for label, (name, prefix, colour) in runs.items():
        errors = [100 * coupled(name)[f"{prefix}day{day}/O3/nrmse"] for day in DAYS]
        axes.plot(DAYS, errors, "o-", color=colour, label=label)
    log_axis(axes, "y")
    axes.set(title="Chemistry, against the solver's run", xlabel="Day", ylabel="Ozone NRMSE, %")
    axes.legend(frameon=False, loc="center right")


def draw_radiation(axes):
    for shift, name, colour in ((-0.2, "radiation-mlp", ORANGE), (0.2, "radiation-best", BLUE)):
        ratios = [coupled(name)[f"{quantity}/ratio_to_floor"] for quantity in QUANTITIES]
        bars = axes.barh([n + shift for n in range(4)], ratios, 0.4, color=colour, label=name)
        axes.bar_label(bars, fmt="%.1f", padding=3, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color=GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(range(4), QUANTITIES.values())
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set(
        title="Radiation, over a week against RRTMG's run", xlabel="RMSE over RRTMG's own noise"
    )
    axes.legend(frameon=False)


if __name__ == "__main__":
    figure, (left, right) = new_figure(10, 3.2, columns=2)
    draw_chemistry(left)
    draw_radiation(right)
    figure.savefig(sys.argv[1], dpi=110)
