"""Format a benchmark run as Markdown tables and a chart.

`python benchmarks/report.py results.json` rewrites the generated parts of the docs.
With results of `test_averaged_quality.py` alone, it rewrites only their block.
"""

import json
import sys
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

from cases import LIBRARY

PROJECT_ROOT = Path(__file__).parent.parent
PERFORMANCE_PAGE = PROJECT_ROOT / "docs/performance.md"
# tag: target for the geometric mean of the speedups of the cases with that tag
MEAN_TARGETS = {
    "fits with no arguments": 7,
    "fits with a penalty": None,
    "grid": 1.25,
}
# case name: its label in the headline table
HEADLINES = {
    "fit digits": "`Perceptron().fit`, digits",
    "fit Fashion-MNIST": "the same, Fashion-MNIST",
    "fit WordNet, 45 classes": "the same, 100,000 short texts in 45 classes",
    "fit movie reviews": "the same, 2,000 long texts in 2 classes",
    "predict, one row": "`predict`, one row",
    "2,000 x 100 as lists": "the tutorials' `train`, 2,000 x 100 as lists, 10 epochs",
    "tag 259,000 tokens, first pass": "`tag`, 259,000 tokens",
    "tokenise and tag 300 reviews": "tokenise and `pos_tag`, 300 raw texts",
    "train on 212,000 tokens, 5 epochs": "`train` a tagger, 212,000 tokens",
}
REPORTED_PACKAGES = (
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "mlpack",
    "river",
    "dask",
    "pandas",
    "nltk",
    "rustling",
    "fastnltk",
    "scikit-learn-intelex",
)


class CaseResult(NamedTuple):
    """The best times of this library and of the fastest baseline on one case."""

    section: str
    name: str
    library_seconds: float
    baseline: str
    baseline_seconds: float
    target: float | None
    tags: list[str]
    note: str

    @property
    def speedup(self):
        return self.baseline_seconds / self.library_seconds


class QualityResult(NamedTuple):
    """The averaged classifier and its baselines on one dataset.

    `scores` maps `LIBRARY` and each baseline to its "accuracy" in percent and, if it
    has probabilities, its "log_loss". `shape` is that of the first training part.
    """

    name: str
    half: str
    kind: str
    credit: str
    shape: tuple[int, int]
    n_classes: int
    n_splits: int
    scores: dict[str, dict[str, float]]
    library_seconds: float
    linear_svc_seconds: float

    @property
    def speedup(self):
        return self.linear_svc_seconds / self.library_seconds

    def compute_difference(self, metric, baseline):
        """Return this library's `metric` minus that of `baseline`."""
        return self.scores[LIBRARY][metric] - self.scores[baseline][metric]


class QualitySummary(NamedTuple):
    """Means against `LinearSVC()`, or for log loss against `LogisticRegression()`."""

    mean_accuracy_difference: float
    mean_log_loss_difference: float
    mean_speedup: float


def get_package_versions():
    return {name: version(name) for name in REPORTED_PACKAGES}


def _summarize_case(runs):
    """Return the result of one case, or None unless both sides were timed."""
    repeats = [run["extra_info"] | run["stats"] for run in runs]
    # Slowest first, so that the dict keeps each implementation's fastest repeat.
    repeats.sort(key=lambda repeat: -repeat["min"])
    best_repeats = {repeat["implementation"]: repeat for repeat in repeats}
    library = best_repeats.pop(LIBRARY, None)
    baselines = [repeat for repeat in best_repeats.values() if repeat["is_baseline"]]
    if not library or not baselines:
        return None
    baseline = min(baselines, key=lambda repeat: repeat["min"])
    comparisons = [
        "identical" if repeat["identical"] else "different"
        for repeat in repeats
        if "identical" in repeat
    ]
    extra_times = [
        f"{implementation} {format_time(repeat['min'])}"
        for implementation, repeat in best_repeats.items()
        if not repeat["is_baseline"]
    ]
    return CaseResult(
        section=library["section"],
        name=library["case"],
        library_seconds=library["min"],
        baseline=baseline["implementation"],
        baseline_seconds=baseline["min"],
        target=library["target"],
        tags=library["tags"],
        note="; ".join(filter(None, [*comparisons, library["note"], *extra_times])),
    )


def collect_results(runs):
    """Return a `CaseResult` for each case in pytest-benchmark's `runs`."""
    speed_runs = [run for run in runs if "implementation" in run["extra_info"]]
    groups = groupby(speed_runs, lambda run: run["group"])
    results = [_summarize_case(case_runs) for _, case_runs in groups]
    return [result for result in results if result is not None]


def _format_number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def format_time(seconds):
    for unit, unit_seconds in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= unit_seconds:
            return f"{_format_number(seconds / unit_seconds)} {unit}"
    return f"{_format_number(seconds / 1e-9)} ns"


def _format_target(speedup, target):
    if target is None:
        return ""
    suffix = " missed" if speedup < target else ""
    return f"{round(target, 2):g}x{suffix}"


def format_table(header, *rows):
    """Return a Markdown table with aligned columns. All cells are strings."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    separator = ["-" * width for width in widths]
    return "".join(
        f"| {' | '.join(map(str.ljust, row, widths))} |\n"
        for row in (header, separator, *rows)
    )


def _format_timing_cells(result):
    return (
        format_time(result.library_seconds),
        result.baseline,
        format_time(result.baseline_seconds),
        f"{_format_number(result.speedup)}x",
    )


def format_headlines(results):
    # "Two threads" reuses case names of other sections.
    results_by_name = {
        result.name: result for result in results if result.section != "Two threads"
    }
    rows = [("call", "time", "replaces", "its time", "ratio", "result")]
    for name, label in HEADLINES.items():
        result = results_by_name[name]
        comparison = result.note.partition(";")[0]
        rows.append((label, *_format_timing_cells(result), comparison))
    return format_table(*rows)


def _generate_case_rows(results):
    yield "case", "time", "fastest baseline", "its time", "ratio", "note", "target"
    for result in results:
        target = _format_target(result.speedup, result.target)
        yield result.name, *_format_timing_cells(result), result.note, target


def _generate_mean_rows(results):
    yield "cases", "count", "slower than baseline", "geometric mean", "target"
    for tag, target in MEAN_TARGETS.items():
        if speedups := [result.speedup for result in results if tag in result.tags]:
            mean = geometric_mean(speedups)
            slower_count = sum(speedup < 1 for speedup in speedups)
            yield (
                tag,
                str(len(speedups)),
                str(slower_count),
                f"{mean:.2f}x",
                _format_target(mean, target),
            )


def _generate_metric_rows(extra_infos):
    yield "metric", "value", "limit"
    for info in extra_infos:
        if "metric" in info:
            yield info["metric"], _format_number(info["value"]), str(info["limit"])


def _generate_accuracy_rows(extra_infos):
    accuracy_infos = [info for info in extra_infos if "dataset" in info]
    if accuracy_infos:
        yield "data", *accuracy_infos[0]["accuracies"], "limit"
    for info in accuracy_infos:
        cells = [f"{accuracy:.1f}" for accuracy in info["accuracies"].values()]
        yield info["dataset"], *cells, "default - 1 - 2 standard errors"


def format_tables(runs, include_targets=True):
    """Return all tables. Without `include_targets`, each omits its last column."""
    results = collect_results(runs)
    extra_infos = [run["extra_info"] for run in runs]
    sections = groupby(results, lambda result: result.section)
    tables = [
        ("Means", list(_generate_mean_rows(results))),
        *((title, list(_generate_case_rows(group))) for title, group in sections),
        ("Memory and Ctrl-C", list(_generate_metric_rows(extra_infos))),
        ("Accuracy", list(_generate_accuracy_rows(extra_infos))),
    ]
    tables.sort(key=lambda table: table[0] == "The grid")  # The longest table is last.
    return "\n".join(
        f"### {title}\n\n"
        + format_table(*(row if include_targets else row[:-1] for row in rows))
        for title, rows in tables
        if len(rows) > 1
    )


def collect_quality_results(runs):
    return [
        QualityResult(**run["extra_info"]["quality_result"])
        for run in runs
        if "quality_result" in run["extra_info"]
    ]


def _compute_differences(results, metric, baseline):
    return {
        result.name: result.compute_difference(metric, baseline) for result in results
    }


def summarize_quality(results):
    return QualitySummary(
        fmean(_compute_differences(results, "accuracy", "LinearSVC").values()),
        fmean(_compute_differences(results, "log_loss", "LogisticRegression").values()),
        geometric_mean(result.speedup for result in results),
    )


def _generate_quality_summary_rows(results):
    yield "this library against", "measure", "mean", "worst case", "baseline wins"

    def format_row(baseline, measure, mean, values, select_worst, template, win_count):
        worst_name = select_worst(values, key=values.get)
        return (
            baseline,
            measure,
            template.format(mean),
            f"{template.format(values[worst_name])}, {worst_name}",
            f"{win_count} of {len(results)}",
        )

    for baseline in results[0].scores:
        if baseline != LIBRARY:
            differences = _compute_differences(results, "accuracy", baseline)
            # Rounded, so that a floating-point error in a tie is not a win.
            win_count = sum(round(value, 9) < 0 for value in differences.values())
            mean = fmean(differences.values())
            yield format_row(
                baseline,
                "accuracy, points",
                mean,
                differences,
                min,
                "{:+.2f}",
                win_count,
            )
    summary = summarize_quality(results)
    differences = _compute_differences(results, "log_loss", "LogisticRegression")
    win_count = sum(value > 0 for value in differences.values())
    yield format_row(
        "LogisticRegression",
        "log loss",
        summary.mean_log_loss_difference,
        differences,
        max,
        "{:+.3f}",
        win_count,
    )
    speedups = {result.name: result.speedup for result in results}
    win_count = sum(speedup < 1 for speedup in speedups.values())
    yield format_row(
        "LinearSVC",
        "speed of `fit`",
        summary.mean_speedup,
        speedups,
        min,
        "{:.1f}x",
        win_count,
    )


def _generate_quality_accuracy_rows(results):
    models = list(results[0].scores)

    def format_cells(accuracies):
        cells = [f"{accuracy:.1f}" for accuracy in accuracies]
        best_cell = max(cells, key=float)
        return [f"**{cell}**" if cell == best_cell else cell for cell in cells]

    yield "accuracy, %", *models
    rows = [
        [result.scores[model]["accuracy"] for model in models] for result in results
    ]
    for result, row in zip(results, rows, strict=True):
        yield result.name, *format_cells(row)
    yield "mean", *format_cells(map(fmean, zip(*rows, strict=True)))


def _generate_log_loss_and_time_rows(results):
    yield "data", "log loss", "LogisticRegression's", "`fit`", "LinearSVC's", "ratio"
    for result in results:
        yield (
            result.name,
            f"{result.scores[LIBRARY]['log_loss']:.3f}",
            f"{result.scores['LogisticRegression']['log_loss']:.3f}",
            format_time(result.library_seconds),
            format_time(result.linear_svc_seconds),
            f"{_format_number(result.speedup)}x",
        )


def _generate_dataset_rows(results):
    yield "data", "kind", "training part", "classes", "splits", "credit"
    for result in results:
        shape = "{:,} x {:,}".format(*result.shape)
        counts = str(result.n_classes), str(result.n_splits)
        yield result.name, result.kind, shape, *counts, result.credit


def format_quality_tables(results):
    """Return the averaged classifier's tables, the evaluation half first."""
    parts = []
    for half in "evaluation", "development":
        if half_results := [result for result in results if result.half == half]:
            parts += [
                f"### The {half} half\n",
                format_table(*_generate_quality_summary_rows(half_results)),
                format_table(*_generate_quality_accuracy_rows(half_results)),
                format_table(*_generate_log_loss_and_time_rows(half_results)),
            ]
    parts += ["### The datasets\n", format_table(*_generate_dataset_rows(results))]
    return "\n".join(parts)


def plot_grid_speedups(results, path):
    from matplotlib.figure import Figure

    speedups = sorted(result.speedup for result in results if "grid" in result.tags)
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    ax = figure.subplots()
    colors = ["tab:red" if speedup < 1 else "tab:blue" for speedup in speedups]
    heights = [speedup - 1 for speedup in speedups]
    ax.bar(range(len(speedups)), heights, bottom=1, color=colors)
    mean = geometric_mean(speedups)
    ax.axhline(mean, color="black", linestyle=":", label=f"geometric mean {mean:.2f}x")
    ax.set_yscale("log", base=2)
    ax.yaxis.set_major_formatter("{x:g}x")
    ax.set(xlabel="cases of the grid, sorted by speedup", xticks=[], xmargin=0.01)
    ax.set(ylabel="speedup over the fastest baseline")
    ax.legend(frameon=False, loc="upper left")
    figure.savefig(path, dpi=110)


def replace_generated_block(path, name, text):
    """Replace the text between `<!-- name -->` and the next `<!-- end -->`."""
    start_marker = f"<!-- {name} -->\n"
    end_marker = "<!-- end -->"
    prefix, remainder = path.read_text("utf-8").split(start_marker)
    _, suffix = remainder.split(end_marker, 1)
    path.write_text(prefix + start_marker + text + end_marker + suffix, "utf-8")


def format_environment(machine_info):
    cpu = machine_info["cpu"]
    packages = ", ".join(map(" ".join, machine_info["versions"].items()))
    return (
        f"Measured on {cpu['count']} cores of {cpu['brand_raw']} (CPU family "
        f"{cpu['family']}) with the {machine_info['dispatch_target']} dispatch target, "
        f"{machine_info['system']}, Python {machine_info['python_version']}; "
        f"{packages}.\n\n"
    )


def publish_quality(results, machine_info):
    """Rewrite the averaged classifier's block of `PERFORMANCE_PAGE`."""
    versions = {
        name: machine_info["versions"][name]
        for name in ("numpy", "scipy", "scikit-learn")
    }
    environment = format_environment(machine_info | {"versions": versions})
    text = environment + format_quality_tables(results)
    replace_generated_block(PERFORMANCE_PAGE, "averaged", text)


def main(results_path):
    session = json.loads(Path(results_path).read_text())
    runs = session["benchmarks"]
    if quality_results := collect_quality_results(runs):
        publish_quality(quality_results, session["machine_info"])
        if len(quality_results) == len(runs):
            return
    results = collect_results(runs)
    environment = format_environment(session["machine_info"])
    tables = format_tables(runs, include_targets=False)
    replace_generated_block(PERFORMANCE_PAGE, "results", environment + tables)
    for path in PERFORMANCE_PAGE, PROJECT_ROOT / "README.md":
        replace_generated_block(path, "headlines", format_headlines(results))
    plot_grid_speedups(results, PROJECT_ROOT / "docs/performance.png")


if __name__ == "__main__":
    main(sys.argv[1])
