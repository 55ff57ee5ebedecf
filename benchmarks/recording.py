"""What every benchmark shares: its command line, and its results as JSON."""

import argparse
import json
import multiprocessing
from pathlib import Path

from zoo.benchmarking import hardware, memory
from zoo.benchmarking.memory import get_peak_memory_bytes
from zoo.core.cpu import count_available_cores
from zoo.core.files import write_text

__all__ = ["get_peak_memory_bytes", "in_fresh_process", "parser_for", "record"]

FORMAT_VERSION = 1


def parser_for(doc):
    """A parser with `--out`, whose help is the benchmark's docstring."""
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, help="a JSON file for the results")
    return parser


def in_fresh_process(function, *arguments):
    """Call a module-level function in a new interpreter, which inherits the environment."""
    return memory.call_in_new_process(_call_and_stop_workers, function, *arguments)


def _call_and_stop_workers(function, *arguments):
    """The process could not end until the executor's idle workers did, minutes later."""
    try:
        return function(*arguments)
    finally:
        if multiprocessing.active_children():
            from zoo.parallel.executor import close_pools

            close_pools()


def record(out, results, *libraries):
    """Write the results, with the machine and the versions of the runtime and of `libraries`."""
    if out:
        facts = {
            "format_version": FORMAT_VERSION,
            "processor": hardware.get_processor_name(),
            "cores": count_available_cores(),
            "versions": hardware.get_library_versions(*libraries),
        }
        write_text(out, json.dumps(facts | results, indent=1) + "\n")
