"""`gaze-large`. Its backbone comes from the Hugging Face hub, or from the hub's local cache."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import eyecatch
from eyecatch.errors import ModelError
from eyecatch.metrics import cc
from eyecatch.zoo.gaze_large import GazeLarge

pytest.importorskip("torch")

BACKBONE = "vit_small_patch14_dinov2.lvd142m"


def test_hub_and_directory_give_one_map_that_peaks_on_the_face(photo, tmp_path):
    from huggingface_hub import hf_hub_download

    saliency = eyecatch.predict(photo, "gaze-large")
    (face,) = saliency.detect_faces()
    assert saliency.content_type == "photo"
    assert saliency.share(face) > 0.25
    assert cc(saliency.map(), eyecatch.predict(photo).map()) > 0.85

    (tmp_path / BACKBONE).symlink_to(
        Path(hf_hub_download(f"timm/{BACKBONE}", "model.safetensors")).parent
    )
    model = pickle.loads(pickle.dumps(GazeLarge(backbones=tmp_path)))
    np.testing.assert_array_equal(eyecatch.predict(photo, model).grid, saliency.grid)


def test_missing_backbone_raises_with_its_path(photo, tmp_path, monkeypatch):
    monkeypatch.setenv("EYECATCH_BACKBONES", str(tmp_path))
    with pytest.raises(ModelError, match=f"{tmp_path.name}.{BACKBONE}"):
        eyecatch.predict(photo, GazeLarge(weights=replace(GazeLarge().weights)))


def test_weights_without_teacher_raise():
    with pytest.raises(ModelError, match="teacher"):
        GazeLarge(weights=replace(GazeLarge().weights, arrays={}))
