"""The public names, and what importing the package does to the process."""

import subprocess
import sys

import eyecatch

RELEASED_NAMES = {
    *("Adjusted", "Box", "EyecatchError", "Gaze", "ImageError", "Li2015", "Miao2014", "Model"),
    *("Saliency", "Size", "errors", "evaluate", "get_model", "load_dataset", "load_weights"),
    *("metrics", "models", "predict", "predict_many", "spectrum", "train", "video"),
    *("CropOptions", "Region", "make_thumbnails", "write_report"),
    *("Dataset", "Evaluation", "Thumbnail", "Weights"),
}


def run_python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).strip()


def test_released_names_resolve():
    assert set(eyecatch.__all__) >= RELEASED_NAMES
    assert all(getattr(eyecatch, name) is not None for name in eyecatch.__all__)


def test_prediction_imports_no_optional_library(photo):
    code = """
import sys, eyecatch
from eyecatch import *
for info in eyecatch.models():
    eyecatch.predict(sys.argv[1], info.name).mask()
print({'scipy', 'sklearn', 'torch', 'matplotlib', 'cv2', 'ray', 'av'} & set(sys.modules))
"""
    assert run_python(code, photo) == "set()"


def test_import_changes_no_state_of_other_libraries():
    code = """
import gc, os, numpy, PIL.Image, PIL.ImageFile, pyvips
def get_state():
    modules = (PIL.Image, PIL.ImageFile)
    attributes = [{name: id(value) for name, value in vars(m).items()} for m in modules]
    return attributes, dict(os.environ), gc.isenabled(), numpy.geterr(), pyvips.cache_get_max()
PIL.Image.init()
before = get_state()
from eyecatch import *
print(get_state() == before)
"""
    assert run_python(code) == "True"
