"""The `zoo` command. Each subcommand imports only what it needs."""

import argparse
import importlib
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack

from zoo.cli.arguments import split_cluster_overrides
from zoo.core.errors import UserError, make_unknown_name_error
from zoo.core.progress import show_progress

COMMANDS = {
    "download": "get an experiment's input files from their providers",
    "train": "fit, export and score an experiment",
    "search": "tune an experiment's settings, and train the best trial",
    "study": "run a comparison of experiments, and tabulate it",
    "predict": "apply a model to files, and write netCDF",
    "evaluate": "score a model on files",
    "simulate": "run an emulator in its host, beside its reference",
    "export": "write a model again from its weights: tuned, in int8, or for CUDA",
    "info": "show a model's inputs, outputs and origin",
    "list": "list the published models",
    "publish": "add a run to a registry, so that it loads by name",
    "pull": "download a published model from a directory or a URL",
    "gallery": "write a registry and its web page, for static hosting",
    "embed": "write a CMake project that calls a model from C and Fortran",
    "bench": "time models on this machine, or compare several machines' times",
}
CLUSTER_COMMANDS = ("train", "search", "study", "predict", "evaluate", "simulate")


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata

        print(f"atmos-zoo {metadata.version('atmos-zoo')}")
        parser.exit()


def _handle_sigterm(*_: object) -> None:
    """Exit by unwinding, which releases cluster workers. Lightning's handler would exit with 0."""
    print("zoo: terminated. The same command, with the same out, resumes.", file=sys.stderr)
    # Python ignores SystemExit inside a finalizer, so force the exit after a timeout.
    exit_timer = threading.Timer(10, os._exit, [128 + signal.SIGTERM])
    exit_timer.daemon = True
    exit_timer.start()
    raise SystemExit(128 + signal.SIGTERM)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, and return its exit status: 2 for invalid input."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="zoo",
        description="Train atmospheric models from config, and run them as ONNX files.",
        epilog="commands:\n"
        + "".join(f"  {name:10}{description}\n" for name, description in COMMANDS.items())
        + "\n`zoo COMMAND --help` explains each.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and exit"
    )
    parser.add_argument("command", metavar="COMMAND")
    name = parser.parse_args(arguments[:1] or ["--help"]).command

    try:
        if name not in COMMANDS:
            raise make_unknown_name_error("command", name, COMMANDS)
        command = importlib.import_module(f"zoo.cli.{name}")
        parser = argparse.ArgumentParser(
            prog=f"zoo {name}",
            description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(parser)
        cluster_overrides: list[str] = []
        command_arguments = arguments[1:]
        if name in CLUSTER_COMMANDS:
            cluster_overrides, command_arguments = split_cluster_overrides(command_arguments)
        parsed = parser.parse_intermixed_args(command_arguments)
        with show_progress(), ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                previous_handler = signal.signal(signal.SIGTERM, _handle_sigterm)
                stack.callback(signal.signal, signal.SIGTERM, previous_handler)
            if cluster_overrides:
                from zoo.config.cluster import build_cluster
                from zoo.parallel.executor import use_cluster

                config_directory = getattr(parsed, "config_dir", None)
                parsed.cluster = build_cluster(cluster_overrides, config_directory)
                stack.enter_context(use_cluster(parsed.cluster))
            command.run_command(parsed)
    except (UserError, OSError) as error:
        print(f"zoo: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("zoo: interrupted. The same command, with the same out, resumes.", file=sys.stderr)
        return 130
    return 0
