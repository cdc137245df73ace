"""The experiments of Miao et al. 2014, in the paper's order."""

from functools import partial

from eyecatch.studies.data import OBJECTS, TEST, TORONTO
from eyecatch.studies.miao2014 import pop_out, roc
from eyecatch.studies.records import Experiment

EXPERIMENTS = (
    Experiment("Figs. 2 and 3: stages and examples", roc.draw_examples, (TORONTO,)),
    Experiment("Table 2: Toronto", partial(roc.compare_on_fixations, "Toronto"), (TORONTO,)),
    Experiment("Table 2: objects", roc.compare_on_objects, (OBJECTS,)),
    Experiment("Table 2: MIT1003", partial(roc.compare_on_fixations, "MIT1003"), (TEST,)),
    Experiment("Figs. 5 to 7: generated displays", pop_out.run_displays),
    Experiment("Ablations: Toronto", partial(roc.run_ablations, "Toronto"), (TORONTO,)),
    Experiment("Ablations: objects", partial(roc.run_ablations, "objects"), (OBJECTS,)),
    Experiment("Ablations: MIT1003", partial(roc.run_ablations, "MIT1003"), (TEST,)),
)
DIFFERENCES = (
    "The paper uses all of MIT1003. We use only the test images, as the model's open choices were "
    "made on the others.",
    "The paper's object set is Achanta's 1,000 images, whose masks could not be found. ECSSD, "
    "whose scenes are more complex, stands in. Choices were made on 100 of its images, which are "
    "left out of ecssd-200 but cannot be told apart in any other copy.",
    "The displays are not the paper's own, but are generated from its descriptions.",
    "IT, GB and SR are eyecatch's own implementations.",
)
