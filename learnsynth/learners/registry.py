"""The learners by name, cheapest first."""

from functools import partial

from learnsynth.learners.bitwise import learn_bitwise
from learnsynth.learners.decision_graph import GraphLearner
from learnsynth.learners.fringe import (
    FringeLearner,
    dcfringe_patterns,
    fringe_patterns,
    fulfringe_patterns,
)
from learnsynth.learners.graft.stages import learn_graft
from learnsynth.learners.marchand.sequential import MarchandLearner
from learnsynth.learners.muesli import MuesliLearner
from learnsynth.learners.problem import Learner
from learnsynth.learners.rank.switching import learn_rank
from learnsynth.learners.vote.search import learn_vote

LEARNERS: dict[str, Learner] = {
    "id3": partial(learn_bitwise, FringeLearner(None)),
    "fulfringe": partial(learn_bitwise, FringeLearner(fulfringe_patterns)),
    "graph": partial(learn_bitwise, GraphLearner()),
    "graft": learn_graft,
    "vote": learn_vote,
    "muesli": partial(learn_bitwise, MuesliLearner()),
    "marchand": partial(learn_bitwise, MarchandLearner()),
    "dcfringe": partial(learn_bitwise, FringeLearner(dcfringe_patterns)),
    "fringe": partial(learn_bitwise, FringeLearner(fringe_patterns)),
    "rank": learn_rank,
}
