"""Every comparison model beside OpenCV's FineGrained, from a file to a full-size map."""

from pathlib import Path

import eyecatch
from benchmarks.harness import format_table, list_test_photos, load_opencv, time_each
from eyecatch.io.images import open_image
from eyecatch.zoo.catalog import OWN_MODELS

FINE_GRAINED = "OpenCV FineGrained"


def run(data: Path) -> dict[str, str]:
    photos = list_test_photos(data)
    cv2 = load_opencv()
    fine_grained = cv2.saliency.StaticSaliencyFineGrained_create()
    jobs = {
        f"`{info.name}`": lambda path, name=info.name: eyecatch.predict(path, name).map()
        for info in eyecatch.models()
        if info.name not in (*OWN_MODELS, "sr")
    }
    jobs[FINE_GRAINED] = lambda path: fine_grained.computeSaliency(cv2.imread(path))
    standard_photos = [path for path in photos if open_image(path).size == (1024, 768)][:12]
    times = time_each(jobs, standard_photos, rounds=3)
    rows = [
        (name, f"{ms:.1f}", f"{times[FINE_GRAINED] / ms:.1f}x")
        for name, ms in sorted(times.items(), key=lambda item: item[1])
    ]
    return {"baselines-speed": format_table(("model", "ms", "speed against FineGrained"), rows)}
