"""The experiments of Li et al. 2015, in the paper's order."""

from eyecatch.studies.data import TEST, TORONTO, TRAIN
from eyecatch.studies.li2015 import ablations, comparison, figures, table1
from eyecatch.studies.records import Experiment

EXPERIMENTS = (
    Experiment("Fig. 1: swapping amplitude and phase", figures.draw_swapping, (TORONTO,)),
    Experiment("Fig. 2: the candidate filters", figures.draw_candidate_filters),
    Experiment("Fig. 3: sampling for the scores", figures.draw_sampling, (TORONTO,)),
    Experiment("Table 1: amplitude against phase, and signs alone", table1.run_table1, (TORONTO,)),
    Experiment("Figs. 4 and 5: the DFT as template contrast", figures.draw_template_contrasts),
    Experiment("Figs. 6 and 8: channels, and N(.)", figures.draw_channels, (TEST,)),
    Experiment("Figs. 7 and 9: the model's filters", figures.draw_model_filters),
    Experiment("Figs. 10 and 11: all models", comparison.compare_models, (TEST,)),
    Experiment("Table 2, and 5x5 filters", ablations.ablate_feature_banks, (TRAIN, TEST)),
    Experiment("SR, PFT and SIG on the ICA channels", ablations.ablate_detector, (TEST,)),
    Experiment("Fig. 12: stage by stage", ablations.ablate_stages, (TEST,)),
    Experiment("Table 3: center re-weighting", ablations.ablate_center_weight, (TEST,)),
    Experiment("Filters retrained on Toronto", ablations.retrain_on_toronto, (TORONTO, TEST)),
    Experiment("Time", comparison.measure_time, (TEST,)),
)
DIFFERENCES = (
    "The paper tests on Judd's 100 images of MIT1003. That list could not be found, so ours are "
    "another 100. On so few images, gaps of 0.01 or 0.02 are within sampling error.",
    "The shipped weights were learned from the other 903 at half size, with fixations 2 to 6 of "
    "each viewer. Their ICA bank comes from those images too; the paper's, from 1,000 of Flickr's.",
    "The other models are eyecatch's own implementations. SP and PMT are left out, as no "
    "description of them could be found that is full enough to follow.",
)
