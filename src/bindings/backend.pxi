# The backend's Python interface. `perceptron._backend.protocol` documents each public name.
#
# Cython cannot cimport the body of a class, so these files are included. Each cimports what it
# needs from the lower layers, and uses only the files that precede it.

include "bindings/numbers.pxi"
include "bindings/dataset.pxi"
include "bindings/matrices.pxi"
include "bindings/prediction.pxi"
include "bindings/statistics.pxi"
include "bindings/trainer.pxi"
include "bindings/estimator.pxi"
include "bindings/dual.pxi"
include "bindings/tutorial.pxi"
include "bindings/delta_rule.pxi"
include "bindings/tutorial_factory.pxi"
include "tagger/tag_weights.pxi"
include "tagger/tagger.pxi"
