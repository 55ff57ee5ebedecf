"""The `zoo embed` command."""

import argparse
import shlex

from zoo.cli.arguments import add_model, add_out
from zoo.workflows.destinations import get_default_directory
from zoo.workflows.model_options import load_with_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `zoo embed` to `parser`."""
    add_model(parser)
    add_out(parser, "DIR")


def run_command(arguments: argparse.Namespace) -> None:
    """Write a CMake project for `arguments.model`."""
    from zoo.embed.project import write_project
    from zoo.systems.tasks import get_worked_examples

    model = load_with_settings(arguments.model, {"threads": 1})
    out = arguments.out or get_default_directory("embed")
    write_project(model, out, get_worked_examples(model), overwrite=arguments.overwrite)
    source = shlex.quote(str(out))
    build = shlex.quote(str(out / "build"))
    print(
        f"Wrote {out}. With ONNX Runtime's directory in CMAKE_PREFIX_PATH, build and check it:\n"
        f"  cmake -S {source} -B {build} && cmake --build {build} && ctest --test-dir {build}"
    )
