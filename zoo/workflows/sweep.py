"""Training several runs: in parallel on a cluster, and otherwise in sequence on all cores."""

import logging
from collections.abc import Callable, Iterator, Sequence

from zoo.config.run_spec import RunSpec
from zoo.core.schemas.metrics import read_metrics
from zoo.parallel.executor import has_cluster, map_jobs
from zoo.workflows.run_directory import RunDirectory
from zoo.workflows.train import check_run, train_run

log = logging.getLogger(__name__)


def train_runs(specs: Sequence[RunSpec]) -> Iterator[dict[str, float]]:
    """Check all `specs`, then yield each one's metrics. A finished run is not trained again."""
    is_finished = [RunDirectory(spec).is_finished() for spec in specs]
    pending = [spec for spec, finished in zip(specs, is_finished, strict=True) if not finished]
    for spec in pending:
        check_run(spec)
    results = map_runs(train_run, pending)
    for spec, finished in zip(specs, is_finished, strict=True):
        if finished:
            log.info("Keeping %s, which is finished. overwrite=true trains it again.", spec.out)
            yield read_metrics(spec.out)
        else:
            yield next(results)


def map_runs[Result](
    function: Callable[[RunSpec], Result], specs: Sequence[RunSpec]
) -> Iterator[Result]:
    """Yield `function` of each of `specs`. A single run stays here, and sends out its own jobs."""
    if len(specs) < 2 or not has_cluster():
        return map(function, specs)
    # Prepared from here, so that all workers share each source's jobs.
    for source in {repr(spec.experiment.data): spec.experiment.data for spec in specs}.values():
        source.samples()
    return map_jobs(function, specs)
