"""The learner of numbers: a sum of small tables, backfitted to a teacher."""
