"""The teacher network of ``gaze``, which ``gaze-large`` runs: a readout on a frozen DINOv2."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from eyecatch._shared.types import Floats, Pixels
from eyecatch.errors import ModelError, WeightsError
from eyecatch.io.weights import Weights
from eyecatch.zoo.gaze_outputs import MAP_COUNT

PROJECTED_CHANNELS, HIDDEN_CHANNELS = 128, 32
_LAYERS = [3, 7, 11]
_FEATURE_SCALE = 8  # Features are int8 in steps of 1/8, so that a training set's fit in memory.


def select_device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def enable_autocast(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16 where ``device`` supports it natively."""
    if device.type == "cuda":
        is_supported = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_supported = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_supported)


def load_backbone(
    name: str, *, pretrained: bool, directory: str | os.PathLike[str] | None = None, **options: Any
) -> Any:
    """Create a timm model, with weights from ``directory`` or else the Hugging Face hub.

    ``directory`` defaults to ``$EYECATCH_BACKBONES``, and holds ``name/model.safetensors``.
    """
    source = f"timm/{name} from the Hugging Face hub"
    if pretrained and (directory := directory or os.environ.get("EYECATCH_BACKBONES")):
        source = str(Path(directory, name, "model.safetensors"))
        options["pretrained_cfg_overlay"] = {"file": source}
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub client, safetensors and PyTorch each have their own.
        raise ModelError(f"cannot load the backbone {source}: {error}") from error


class Encoder(nn.Module):
    """A frozen DINOv2, from uint8 images to the int8 features of several layers."""

    def __init__(self, size_name: str, **options: Any) -> None:
        super().__init__()
        name = f"vit_{size_name}_patch14_dinov2.lvd142m"
        self.backbone = load_backbone(name, dynamic_img_size=True, **options).eval()
        self.channel_count: int = len(_LAYERS) * self.backbone.embed_dim

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        """Encode (image, 3, height, width) pixels as (image, row, column, channel) features."""
        mean, deviation = (
            255
            * torch.tensor(self.backbone.pretrained_cfg[key], device=images.device)[:, None, None]
            for key in ("mean", "std")
        )
        with enable_autocast(images.device):
            layers = self.backbone.forward_intermediates(
                (images - mean) / deviation, _LAYERS, intermediates_only=True
            )
        features = torch.stack(layers, 1).float().permute(0, 3, 4, 1, 2)
        features = layer_norm(features, features.shape[-1:]).flatten(3)
        return (_FEATURE_SCALE * features).round().clamp(-127, 127).to(torch.int8)


class Readout(nn.Module):
    """From the encoder's features to the logits of all maps, at 2x2 cells per patch."""

    def __init__(self, channel_count: int) -> None:
        super().__init__()
        width = PROJECTED_CHANNELS
        self.project = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(channel_count, width, 1))
        self.context = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, width, 1))
        self.local = nn.Conv2d(width, width, 3, padding=1)
        self.upsample = nn.Sequential(
            nn.GELU(),
            nn.Dropout2d(0.1),
            nn.Conv2d(width, 4 * HIDDEN_CHANNELS, 3, padding=1),
            nn.PixelShuffle(2),
            nn.GELU(),
        )
        self.output = nn.Conv2d(HIDDEN_CHANNELS, MAP_COUNT, 3, padding=1, padding_mode="replicate")

    def project_features(self, features: Tensor) -> Tensor:
        """Return the first layer's linear projection of the encoder's ``features``."""
        projected: Tensor = self.project(features.permute(0, 3, 1, 2) / _FEATURE_SCALE)
        return projected

    def compute_hidden(self, features: Tensor) -> Tensor:
        """Return the float32 input of the output layer."""
        with enable_autocast(features.device):
            projected = gelu(self.project_features(features))
            hidden: Tensor = self.upsample(
                projected + self.local(projected) + self.context(projected)
            )
        return hidden.float()

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(self.compute_hidden(features))
        return logits


@torch.no_grad()
def run_teacher(
    weights: Weights, directory: str | os.PathLike[str] | None, pixels: Pixels
) -> Floats:
    """Return the (map, row, column) logits of the teacher in ``weights`` for one image."""
    images = torch.from_numpy(pixels.copy()).to(select_device()).permute(2, 0, 1)[None]
    teacher = _load_teacher(weights, os.fspath(directory) if directory else None)
    logits: Floats = teacher(images)[0].cpu().numpy()
    return logits


@lru_cache(maxsize=2)
def _load_teacher(weights: Weights, directory: str | None) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # Initializing layers would advance the caller's seed.
        encoder = Encoder(weights.info["teacher"], pretrained=True, directory=directory)
        readout = unpack_parameters(
            Readout(encoder.channel_count), weights.arrays["teacher_parameters"]
        )
    return nn.Sequential(encoder, readout).to(select_device())


def pack_parameters(network: nn.Module) -> Floats:
    """Return all that ``network`` has learned, as one float16 vector."""
    return torch.cat([tensor.flatten() for tensor in _list_tensors(network)]).half().cpu().numpy()


def unpack_parameters[T: nn.Module](network: T, vector: Floats | None) -> T:
    """Load the result of `pack_parameters` into ``network``, and set it to evaluation mode."""
    tensors = _list_tensors(network)
    sizes = [tensor.numel() for tensor in tensors]
    if vector is None or vector.shape != (sum(sizes),):
        raise WeightsError(
            f"these gaze weights lack the {sum(sizes):,} float parameters that PyTorch needs"
        )
    for tensor, values in zip(tensors, torch.split(torch.tensor(vector), sizes), strict=True):
        tensor.copy_(values.view(tensor.shape))
    return network.eval()


def _list_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
