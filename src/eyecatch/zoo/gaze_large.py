"""``gaze-large``: the teacher of ``gaze``, for accuracy above speed. It runs in PyTorch."""

import os
from dataclasses import dataclass

from eyecatch._shared.types import ContentType, Floats, Pixels
from eyecatch.errors import ModelError, require_extra
from eyecatch.io.lazy_image import LazyImage
from eyecatch.zoo.gaze import Gaze, blend_outputs, compute_input_size
from eyecatch.zoo.model import ModelOutput

PATCH_SIDE = 14
# The weight of the map of `Gaze` in the result. Its errors differ from the teacher's.
_STUDENT_WEIGHTS = {"photo": 0.2, "design": 0.3}


@dataclass(frozen=True)
class GazeLarge(Gaze):
    """The most accurate model: a trained readout on DINOv2. It uses a GPU if there is one.

    It needs the ``large`` extra. The content type, faces, text and main object come from `Gaze`,
    whose parameters it shares.

    Parameters
    ----------
    backbones
        A directory that holds ``vit_small_patch14_dinov2.lvd142m/model.safetensors``. The default
        is ``$EYECATCH_BACKBONES``; without that, the first prediction downloads the file (88 MB)
        from the Hugging Face hub.

    Raises
    ------
    ModelError
        If ``weights`` hold no teacher; or, in prediction, if the backbone cannot be loaded.

    Examples
    --------
    >>> import eyecatch
    >>> model = eyecatch.GazeLarge(duration=3)
    >>> saliency = eyecatch.predict("photo.jpg", model)  # doctest: +SKIP
    """

    backbones: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if "teacher_parameters" not in self.weights.arrays:
            raise ModelError("gaze-large needs weights with a teacher, which 0.2.0's do not have")

    def decode_cells(
        self, content_type: ContentType, cells: Floats, pixels: Pixels, image: LazyImage
    ) -> ModelOutput:
        with require_extra("large"):
            from eyecatch.zoo.gaze_teacher import run_teacher

        side = self.weights.info["teacher_sides"][content_type]
        view = image.to_array(compute_input_size(image.size, side, PATCH_SIDE), margin=1)
        maps = run_teacher(self.weights, self.backbones, view)
        if content_type == "photo":  # A design's layout is not symmetric under mirroring.
            mirrored = run_teacher(self.weights, self.backbones, view[:, ::-1])
            maps = (maps + mirrored[..., ::-1]) / 2
        teacher = self.combine_maps(maps.__getitem__, content_type, "teacher_priors")
        student = super().decode_cells(content_type, cells, pixels, image)
        output = blend_outputs(teacher, student, _STUDENT_WEIGHTS[content_type])
        return output._replace(detect=student.detect)
