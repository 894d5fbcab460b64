"""Training in a process of its own, here or on a Dask cluster. Rows and runs travel as bytes."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from importlib.metadata import version
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import learnsynth
from learnsynth._utils.errors import InputError, LearnsynthError, ToolError
from learnsynth._utils.progress import log
from learnsynth.api.run_folder import RunFolder
from learnsynth.hardware.tools.runner import python_module, run_tool, tool_pool, workspace

_SECONDS_TO_CONNECT = 10
_SAME_EVERYWHERE = "the scheduler and every worker need the same learnsynth as this machine"


def versions() -> dict[str, str]:
    """Of the packages that must agree for two machines to give one circuit."""
    return {name: version(name) for name in ("learnsynth", "pyosys", "amaranth")}


@dataclass(frozen=True)
class Job:
    """`key` goes into the run's report, and tells a later sweep that the job is done."""

    name: str
    key: str
    options: dict[str, Any]
    versions: dict[str, str] = field(default_factory=versions)


@dataclass(frozen=True)
class Result:
    """The run's files, or why there are none. A `refusal` would be the same another time."""

    files: dict[str, bytes] = field(default_factory=dict)
    refusal: str | None = None
    failure: str | None = None
    warnings: Sequence[str] = ()


def train_in_subprocess(job: Job, inputs: bytes) -> Result:
    """Train in a child process. `inputs` is the pickled arguments of `train` that jobs share."""
    if job.versions != versions():
        return Result(failure=f"a worker has {versions()}; {_SAME_EVERYWHERE}, {job.versions}")
    with workspace({"job": pickle.dumps(job), "inputs": inputs}) as folder:
        try:
            run_tool("training", python_module(__name__), folder, timeout=None)
        except ToolError as error:
            return Result(failure=str(error))
        return Result(**pickle.loads((folder / "result").read_bytes()))


def on_cores(jobs: Sequence[Job], inputs: bytes, processes: int) -> Iterator[tuple[Job, Result]]:
    """Each job with its result as it ends, from at most `processes` at a time."""
    with tool_pool(processes) as pool:
        pending = {pool.submit(train_in_subprocess, job, inputs): job for job in jobs}
        for future in as_completed(pending):
            yield pending.pop(future), future.result()


def on_cluster(jobs: Sequence[Job], inputs: bytes, address: str) -> Iterator[tuple[Job, Result]]:
    """Each job with its result as it ends. The scheduler gives a lost worker's jobs to another."""
    try:
        import dask
        import distributed
    except ImportError:
        raise ToolError("--scheduler needs Dask: `pip install dask distributed`") from None
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler: {address!r} is not an address ({error})") from None
    except OSError:
        raise ToolError(f"--scheduler: no Dask scheduler answers at {address}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        if not client.nthreads():
            log.info("Waiting for a worker to join %s", address)
        # Not scattered: that would leave the rows on one worker alone, to be lost with it.
        shared = client.submit(bytes, inputs, pure=False)
        pending = {client.submit(train_in_subprocess, job, shared, pure=False): job for job in jobs}
        for future in distributed.as_completed(pending, loop=client.loop):
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = Result(failure="every worker that tried it died; is memory short?")
            except Exception as error:  # Dask raises again whatever went wrong over there.
                cause = f"{type(error).__name__}: {error}"
                raise ToolError(f"the cluster failed ({cause}); {_SAME_EVERYWHERE}") from None
            yield pending.pop(future), result
            future.release()


def _train_here() -> dict[str, Any]:
    job, inputs = (pickle.loads(Path(name).read_bytes()) for name in ("job", "inputs"))
    messages = BufferingHandler(capacity=10_000)
    messages.setLevel(logging.WARNING)
    log.addHandler(messages)
    try:
        model = learnsynth.train(**inputs, **job.options)
    except LearnsynthError as error:
        return {"refusal" if isinstance(error, InputError) else "failure": str(error)}
    model.attach({"sweep_key": job.key}, {})
    model.save("run")
    warnings = [record.getMessage() for record in messages.buffer]
    return {"files": RunFolder(Path("run")).read_all(), "warnings": warnings}


if __name__ == "__main__":
    Path("result").write_bytes(pickle.dumps(_train_here()))
