# A compiled copy of NLTK's `AveragedPerceptron`, whose weights are {feature: {tag: weight}}.
# A feature's weights are copied on first use, and again after their dict is modified. Training
# updates only the copies.
#
# Here and in tagger.pxi, input on which the result might differ from NLTK's raises
# NotImplementedError. The caller then falls back to NLTK's implementation.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport fabs, rint
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memset

from simd.arena cimport Arena, allocate_aligned, free_arena
from linalg.argmax cimport find_argmax
from tagger.dict_version cimport get_dict_version, track_dict_version
from tagger.features cimport (
    TagFeature, TagWeightSum, accumulate_tag_scores, append_tag_weight, compute_tag_weight_sum,
    ensure_feature_capacity, pad_class_count, sync_dense_tag_weight,
)

from collections import defaultdict


# In tagging, this represents every feature that is not in `model.weights`.
cdef TagFeature EMPTY_TAG_FEATURE


cdef class _TagWeights:
    cdef object source_dict  # NLTK's `model.weights`
    cdef uint64_t source_version  # the version of `source_dict` at construction
    cdef object classes  # a copy of the set `model.classes`
    cdef Py_ssize_t n_classes
    # The classes in descending order, because NLTK breaks a tie in favor of the greatest. Tags
    # that have weights but are not classes follow.
    cdef list tags
    cdef dict tag_to_index  # the inverse of `tags`
    cdef double* scores  # scratch memory with an element for each tag
    cdef dict key_to_address  # the features that `intern_feature` has returned
    cdef list referenced_objects  # keeps alive the objects that C pointers refer to
    cdef Arena arena
    cdef bint is_training

    # In training only:
    cdef object initial_totals  # NLTK's `model._totals`
    cdef object initial_last_steps  # NLTK's `model._tstamps`
    cdef int64_t step_count  # NLTK's `model.i`: the number of tokens trained on
    cdef list feature_keys  # the keys of the features that have weights, in NLTK's order

    def __init__(self, model, bint is_training):
        self.source_dict = model.weights
        self.classes = set(model.classes)
        self.is_training = is_training
        self.source_version = track_tagger_dict(self.source_dict)
        self.n_classes = len(self.classes)
        self.tags = []
        self.tag_to_index = {}
        self.key_to_address = {}
        self.referenced_objects = []
        for tag in sorted(self.classes, reverse=True):
            self.encode_tag(tag)
        if is_training:
            self.initial_totals = model._totals
            self.initial_last_steps = model._tstamps
            self.step_count = model.i
            self.feature_keys = list(self.source_dict)
            for key in self.feature_keys:
                self.intern_feature(key)
                PyErr_CheckSignals()

    def __dealloc__(self):
        free_arena(&self.arena)

    @cython.final
    cdef bint matches_model(self, model) except -1:
        """Return whether `model` still has the features and classes that were copied."""
        return (
            model.weights is self.source_dict
            and get_dict_version(<PyObject*>self.source_dict) == self.source_version
            and model.classes == self.classes
        )

    @cython.final
    cdef int encode_tag(self, tag) except -1:
        """Return the index of `tag` in `self.tags`, appending it if it is new."""
        cdef Py_ssize_t n_tags = len(self.tags)
        tag_index = self.tag_to_index.get(tag)
        if tag_index is not None:
            return tag_index
        if n_tags & (n_tags - 1) == 0:  # `scores` is reallocated at each power of two.
            n_bytes = 2 * (pad_class_count(self.n_classes) + n_tags) * sizeof(double)
            self.scores = <double*>allocate_aligned(&self.arena, n_bytes)
        self.tags.append(tag)
        self.tag_to_index[tag] = n_tags
        return n_tags

    @cython.final
    cdef TagFeature* intern_feature(self, key) except NULL:
        """Return the unique feature for `key`, creating it on first use."""
        address = self.key_to_address.get(key)
        if address is not None:
            return <TagFeature*><uintptr_t>address
        cdef TagFeature* feature = self.create_feature(key)
        if feature != &EMPTY_TAG_FEATURE:
            self.key_to_address[key] = <uintptr_t>feature
        return feature

    @cython.final
    cdef TagFeature* create_feature(self, key) except NULL:
        """Return a new copy of `model.weights[key]`."""
        tag_to_weight = dict.get(<dict>self.source_dict, key)
        if tag_to_weight is None and not self.is_training:
            return &EMPTY_TAG_FEATURE
        cdef TagFeature* feature = <TagFeature*>allocate_aligned(&self.arena, sizeof(TagFeature))
        memset(feature, 0, sizeof(TagFeature))
        self.referenced_objects.append(key if self.is_training else tag_to_weight)
        if self.is_training:
            feature.key = <PyObject*>key
        else:
            feature.source_dict = <PyObject*>tag_to_weight
        if tag_to_weight is not None:
            self.load_weights(feature, tag_to_weight)
        return feature

    @cython.final
    cdef int load_weights(self, TagFeature* feature, tag_to_weight) except -1:
        """Replace the weights of `feature` with those in the dict `tag_to_weight`."""
        cdef uint64_t version = track_tagger_dict(tag_to_weight)
        feature.nnz = 0
        ensure_feature_capacity(feature, len(tag_to_weight), &self.arena)
        if feature.dense_weights != NULL:
            memset(feature.dense_weights, 0, self.n_classes * sizeof(double))
        for tag, weight in (<dict>tag_to_weight).items():
            self.append_weight(feature, self.encode_tag(tag), validate_tagger_number(weight))
        feature.source_version = version
        return 0

    @cython.final
    cdef inline int append_weight(
        self, TagFeature* feature, int tag_index, double weight
    ) except -1:
        """Append a weight to `feature`, with the averaging state of any earlier training."""
        cdef TagWeightSum weight_sum = TagWeightSum(0.0, 0)
        if self.is_training and self.initial_totals:
            key_and_tag = <object>feature.key, self.tags[tag_index]
            weight_sum = TagWeightSum(
                self.initial_totals.get(key_and_tag, 0), self.initial_last_steps.get(key_and_tag, 0)
            )
        return append_tag_weight(
            feature, tag_index, weight, weight_sum, self.n_classes, &self.arena
        )

    @cython.final
    cdef int predict_class_index(
        self, TagFeature** features, const double* feature_values, Py_ssize_t n_features
    ) except -1:
        """Return the index of the class with the highest score.

        If `feature_values` is NULL, every feature has the value 1.
        """
        cdef Py_ssize_t n_padded_classes = pad_class_count(self.n_classes)
        cdef Py_ssize_t j
        cdef PyObject* source_dict
        cdef double value
        if not self.n_classes:
            raise ValueError(
                "The tagger has no model yet: model.classes is empty. "
                "Call train() or load_from_json() first."
            )
        for j in range(n_features):
            source_dict = features[j].source_dict
            if source_dict != NULL and features[j].source_version != get_dict_version(source_dict):
                self.load_weights(features[j], <object>source_dict)
        # No Python code runs below, so the GIL gives this thread exclusive use of `scores`.
        memset(self.scores, 0, max(n_padded_classes, len(self.tags)) * sizeof(double))
        for j in range(n_features):
            value = 1 if feature_values == NULL else feature_values[j]
            accumulate_tag_scores(features[j], value, self.n_classes, self.scores)
        return find_argmax(self.scores, self.n_classes)

    @cython.final
    cdef int update_if_misclassified(
        self, TagFeature** features, Py_ssize_t n_features, int true_class, int predicted_class
    ) except -1:
        """Run one training step, as NLTK's `AveragedPerceptron.update` does."""
        cdef Py_ssize_t j
        self.step_count += 1
        if true_class == predicted_class:
            return 0
        for j in range(n_features):
            if features[j].nnz == 0 and <object>features[j].key not in self.source_dict:
                self.feature_keys.append(<object>features[j].key)
            self.update_weight(features[j], true_class, 1.0)
            self.update_weight(features[j], predicted_class, -1.0)
        return 0

    @cython.final
    cdef int update_weight(self, TagFeature* feature, int tag_index, double update) except -1:
        """Add `update` to one weight, after advancing its sum to the current step."""
        cdef int k = 0
        while k < feature.nnz and feature.tag_indices[k] != tag_index:
            k += 1
        if k == feature.nnz:
            self.append_weight(feature, tag_index, 0.0)
        feature.weight_sums[k] = TagWeightSum(
            compute_tag_weight_sum(feature, k, self.step_count), self.step_count
        )
        feature.weights[k] += update
        sync_dense_tag_weight(feature, k, self.n_classes)
        return 0

    def get_result(self):
        cdef dict weights = {}
        cdef dict totals = {}
        cdef dict last_steps = {}
        cdef dict tag_to_average
        cdef TagFeature* feature
        cdef double average
        cdef int k
        for key in self.feature_keys:
            feature = self.intern_feature(key)
            weights[key] = tag_to_average = {}
            for k in range(feature.nnz):
                if not self.step_count:
                    raise ValueError(
                        "Cannot average model.weights over model.i=0 training steps. Training "
                        "needs nr_iter >= 1 and a token that is not in tagdict."
                    )
                tag = self.tags[feature.tag_indices[k]]
                average = round_tag_weight(
                    compute_tag_weight_sum(feature, k, self.step_count) / self.step_count
                )
                if average:
                    tag_to_average[tag] = average
                key_and_tag = untrack_tag_pair((key, tag))
                totals[key_and_tag] = feature.weight_sums[k].total
                last_steps[key_and_tag] = feature.weight_sums[k].last_step
            PyErr_CheckSignals()
        return weights, totals, last_steps, self.step_count


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void*)


cdef inline tuple untrack_tag_pair(tuple pair):
    """Exclude a new tuple from garbage collection if it is two `str`, which form no cycle."""
    if type(pair[0]) is str and type(pair[1]) is str:
        PyObject_GC_UnTrack(<void*>pair)
    return pair


cdef uint64_t track_tagger_dict(mapping) except? 0:
    """Start tracking the modifications of `mapping`, and return its current version."""
    if type(mapping) is not dict and type(mapping) is not defaultdict:
        raise NotImplementedError(
            f"tagdict and model.weights must use dict or defaultdict, got {type(mapping)}."
        )
    track_dict_version(mapping)
    return get_dict_version(<PyObject*>mapping)


cdef inline double validate_tagger_number(number) except? -1:
    """Return a weight or feature value, if Python's arithmetic on it is that of finite doubles."""
    if not (isinstance(number, (float, int)) and fabs(number) < 2.0 ** 53):
        raise NotImplementedError(
            "A weight or feature value must be an int or float with magnitude below 2**53, "
            f"got {number!r}."
        )
    return number


cdef inline double round_tag_weight(double weight) except? -1:
    """Return `round(weight, 3)`. Python's `round` is slow, so it is called only near a tie."""
    cdef double thousandths = rint(weight * 1000)
    if fabs(weight * 1000 - thousandths) < 0.499 and fabs(thousandths) < 1e9:
        return thousandths / 1000
    return round(<object>weight, 3)
