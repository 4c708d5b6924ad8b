"""`pytest benchmarks` runs a quick selection, and `--full` runs every case."""

import pytest
import report
from threadpoolctl import threadpool_limits

from perceptron._backend.dispatch import ISA


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every benchmark")
    parser.addoption(
        "--publish-averaged",
        action="store_true",
        help="write the results of test_averaged_quality.py to docs/performance.md",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "full: not in the quick selection")
    # Warnings from the baselines must not fail the run.
    config.addinivalue_line("filterwarnings", "ignore")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(autouse=True, scope="session")
def _limit_blas_threads():
    with threadpool_limits(1):
        yield


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["versions"] = report.get_package_versions()
    machine_info["dispatch_target"] = ISA


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    runs = [
        run.as_dict(include_data=False)
        for run in config._benchmarksession.benchmarks
        if run
    ]
    if tables := report.format_tables(runs):
        terminalreporter.section("speedups: baseline time / library time")
        terminalreporter.write(tables)
    if quality_results := report.collect_quality_results(runs):
        terminalreporter.section("the averaged classifier")
        terminalreporter.write(report.format_quality_tables(quality_results))
        if config.getoption("--publish-averaged"):
            machine_info = config._benchmarksession.get_machine_info()
            report.publish_quality(quality_results, machine_info)
