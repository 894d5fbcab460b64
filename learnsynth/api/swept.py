"""The options that a sweep takes lists of. Light to import: the command's help needs them."""

GOAL_OPTIONS = ("max_luts", "max_gates", "max_ands", "min_accuracy")
SWEPT_OPTIONS = (*GOAL_OPTIONS, "learner", "seed")
