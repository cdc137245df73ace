"""Every built-in model. The command line, the HTTP schema and the docs derive from this table."""

from typing import NamedTuple

DEFAULT_MODEL = "gaze"
OWN_MODELS = ("gaze", "li2015", "miao2014")
TRAINABLE_MODELS = (*OWN_MODELS, "center", "aim", "sun", "icl", "snr", "jud", "bst")


class ModelInfo(NamedTuple):
    """A built-in model: its name, its paper, and how closely it follows its authors."""

    name: str
    paper: str
    fidelity: str
    summary: str
    location: str
    """Its class, as ``module:Class`` below ``eyecatch.zoo``."""


# fmt: off
CATALOG = (
    ModelInfo("gaze", "this project", "original",
              "small network distilled from DINOv2", "gaze:Gaze"),
    ModelInfo("li2015", "Li, Duan, Chen, Huang, Tian 2015", "follows paper",
              "learned phase filters on ICA channels", "li2015:Li2015"),
    ModelInfo("miao2014", "Miao, Li, Shen, Li 2014", "follows paper",
              "redundancy reduction and global contrast", "miao2014:Miao2014"),
    ModelInfo("sr", "Hou, Zhang 2007", "reproduced",
              "spectral residual", "baselines.spectral:SpectralResidual"),
    ModelInfo("pft", "Guo, Ma, Zhang 2008", "follows reference",
              "phase spectrum", "baselines.spectral:PhaseSpectrum"),
    ModelInfo("pqft", "Guo, Ma, Zhang 2008", "reproduced",
              "quaternion phase spectrum", "baselines.spectral:QuaternionPhase"),
    ModelInfo("qdct", "Schauerte, Stiefelhagen 2012", "follows reference",
              "quaternion image signature", "baselines.spectral:QuaternionSignature"),
    ModelInfo("sig", "Hou, Harel, Koch 2012", "reproduced",
              "image signature", "baselines.spectral:ImageSignature"),
    ModelInfo("hft", "Li, Levine, An, Xu, He 2013", "reproduced",
              "spectrum scale space", "baselines.spectral:SpectrumScaleSpace"),
    ModelInfo("it", "Itti, Koch, Niebur 1998", "follows reference",
              "center-surround contrast, in Harel's version", "baselines.itti_koch:IttiKoch"),
    ModelInfo("gb", "Harel, Koch, Perona 2006", "follows reference",
              "random walks on feature maps", "baselines.itti_koch:GraphBased"),
    ModelInfo("ca", "Goferman, Zelnik-Manor, Tal 2012", "approximate",
              "distinct patches and their context", "baselines.spatial:ContextAware"),
    ModelInfo("bms", "Zhang, Sclaroff 2013", "follows reference",
              "surrounded regions of Boolean maps", "baselines.spatial:BooleanMaps"),
    ModelInfo("aim", "Bruce, Tsotsos 2005", "relearned",
              "self-information within the image",
              "baselines.sparse_coding:InformationMaximization"),
    ModelInfo("sun", "Zhang, Tong, Marks, Shan, Cottrell 2008", "relearned",
              "self-information under natural statistics",
              "baselines.sparse_coding:NaturalStatistics"),
    ModelInfo("icl", "Hou, Zhang 2008", "relearned",
              "incremental coding length", "baselines.sparse_coding:IncrementalCodingLength"),
    ModelInfo("snr", "Navalpakkam, Itti 2007", "approximate",
              "center-surround contrast with learned gains", "baselines.itti_koch:OptimalGains"),
    ModelInfo("jud", "Judd, Ehinger, Durand, Torralba 2009", "reduced",
              "linear SVM on low-level features and faces", "baselines.supervised:Judd"),
    ModelInfo("bst", "Borji 2012", "reduced",
              "boosted stumps on low-level features and faces", "baselines.supervised:Boosted"),
    ModelInfo("ft", "Achanta, Hemami, Estrada, Susstrunk 2009", "reproduced",
              "distance from the mean color", "baselines.spectral:FrequencyTuned"),
    ModelInfo("center", "this project", "original",
              "mean fixation density, whatever the image", "baselines.supervised:CenterPrior"),
)
OPT_IN_MODELS = (
    ModelInfo("gaze-large", "this project", "original",
              "DINOv2 with a trained readout; needs the large extra", "gaze_large:GazeLarge"),
)
"""Models that download a backbone. They run only by name, never as part of "all models"."""
# fmt: on
