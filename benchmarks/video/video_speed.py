"""Prediction and writing for a 1080p clip, beside PyAV decoding and transcoding it."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import av

from benchmarks.batch.batch_speed import measure_command
from benchmarks.harness import format_table
from eyecatch.video import predict_video, write_heat_map, write_reframed

FRAME_COUNT = 240
REPEAT_COUNT = 3
CALLS = {
    "`predict_video`": "sum(1 for _ in video.predict_video(clip))",
    "reframing": "video.write_reframed(clip, output, '9:16')",
    "heat map": "video.write_heat_map(clip, output)",
}


def decode_to_rgb(path: Path) -> None:
    with av.open(path) as file:
        file.streams.video[0].codec_context.thread_type = "AUTO"
        for frame in file.decode(video=0):
            frame.to_ndarray(format="rgb24")


def transcode(path: Path, output: Path) -> None:
    with av.open(path) as source, av.open(output, "w") as file:
        options = {"crf": "20", "preset": "veryfast"}
        stream = file.add_stream("libx264", 24, options, width=1920, height=1080)
        source.streams.video[0].codec_context.thread_type = "AUTO"
        stream.codec_context.thread_type = "AUTO"
        for index, frame in enumerate(source.decode(video=0)):
            frame.pts, frame.pict_type = index, av.video.frame.PictureType.NONE
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def repeat_clip(path: Path, output: Path, count: int) -> Path:
    """Write the packets of `path` to `output`, `count` times."""
    with av.open(output, "w") as file, av.open(path) as source:
        stream = file.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        for index, packet in enumerate(packets * count):
            packet.stream, packet.pts, packet.dts = stream, index, index
            file.mux(packet)
    return output


def measure_peak_megabytes(call: str, clip: Path, output: Path) -> float:
    script = f"import sys; from eyecatch import video; clip, output = sys.argv[1:]; {call}"
    return measure_command([sys.executable, "-c", script, clip, output], 2)[1]


def run(data: Path) -> dict[str, str]:
    clip = data / "video" / "videos" / "Kimono.avi"
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "output.mp4")
        jobs = {
            "PyAV, decoded to RGB": lambda: decode_to_rgb(clip),
            "`predict_video`": lambda: [frame.grid for frame in predict_video(clip)],
            "and each full-size `map()`": lambda: [f.map().shape for f in predict_video(clip)],
            "reframed to 9:16, encoded": lambda: write_reframed(clip, output, "9:16"),
            "heat-map video, encoded": lambda: write_heat_map(clip, output),
            "PyAV, transcoded": lambda: transcode(clip, Path(directory, "peer.mp4")),
        }
        for title, job in [*jobs.items()] * 3:
            start = time.perf_counter()
            job()
            seconds.setdefault(title, []).append(time.perf_counter() - start)
        long_clip = repeat_clip(clip, Path(directory, "long.avi"), REPEAT_COUNT)
        memory = [
            (
                f"{count:,}",
                *(f"{measure_peak_megabytes(call, path, output):.0f}" for call in CALLS.values()),
            )
            for count, path in ((FRAME_COUNT, clip), (REPEAT_COUNT * FRAME_COUNT, long_clip))
        ]
    rates = {title: FRAME_COUNT / statistics.median(values) for title, values in seconds.items()}
    peer = rates["PyAV, decoded to RGB"]
    rows = [(title, f"{rate:.0f}", f"{rate / peer:.0%}") for title, rate in rates.items()]
    return {
        "video-speed": format_table(["1080p H.264", "frames per second", "of the first row"], rows),
        "video-memory": format_table(["peak MB for 1080p frames", *CALLS], memory),
    }
