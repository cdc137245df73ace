"""A run on one image whose output is a named file or a stream."""

from pathlib import Path

from eyecatch.batch.jobs import CRASH_MESSAGE, Job, JobOutput, describe_failure
from eyecatch.batch.parallel import map_in_processes
from eyecatch.errors import InputError
from eyecatch.io.images import open_image, open_named_bytes


def run_file_job(job: Job, source: Path | bytes) -> JobOutput:
    """Run ``job`` in a worker process, with the job's own format or else the image's.

    Raises `InputError`, which names the source, if it cannot be read or crashes the decoder.
    """
    name = "standard input" if isinstance(source, bytes) else str(source)

    def run_task(source: Path | bytes) -> JobOutput | str:
        try:
            image = (
                open_image(source) if isinstance(source, Path) else open_named_bytes(source, name)
            )
            return job.run(image, "")
        except Exception as error:
            return describe_failure(name, error)

    (output,) = map_in_processes(
        run_task, [source], 1, item_count=1, on_crash=lambda _: f"{name}: {CRASH_MESSAGE}"
    )
    if isinstance(output, str):
        raise InputError(output)
    return output
