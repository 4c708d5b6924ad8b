# Storage for a tagger's weights. Each feature is a sparse row with one column per tag, and a
# token's scores are the sum of its features' rows. The first `n_classes` columns are the classes.

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from dataset.dataset cimport Row, make_dense_row
from linalg.axpy cimport add_scaled_row
from simd.arena cimport Arena, allocate_aligned, allocate_zeros
from simd.prefetch cimport prefetch_bytes
from simd.vector cimport NLANES_F64, prefetch_l1
from tagger.tuning cimport (
    TAGGER_DENSE_CLASSES_PER_WEIGHT, TAGGER_DENSE_EXTRA_CLASSES, TAGGER_MIN_DENSE_NNZ,
)


# The state for the lazy averaging of one weight: its entries in NLTK's `_totals` and `_tstamps`.
cdef struct TagWeightSum:
    double total  # the sum of the weight over the steps up to `last_step`
    int64_t last_step  # the step that last updated the weight

cdef struct TagFeature:
    double* weights  # shape (nnz,), in the order of NLTK's dict
    int32_t* tag_indices  # shape (nnz,): the column of each weight
    int nnz
    int capacity  # the allocated length of `weights`, `tag_indices` and `weight_sums`
    double* dense_weights  # a dense copy over the classes, or NULL if `nnz` is small
    TagWeightSum* weight_sums  # shape (nnz,), in training only
    PyObject* key  # in training, the key in `model.weights`; otherwise NULL
    PyObject* source_dict  # in tagging, the dict that the weights were copied from, or NULL
    uint64_t source_version  # the version of `source_dict` when it was copied


cdef inline Py_ssize_t pad_class_count(Py_ssize_t n_classes) noexcept nogil:
    """Round `n_classes` up to a whole number of SIMD vectors."""
    return (n_classes + NLANES_F64 - 1) & -NLANES_F64


cdef inline int ensure_feature_capacity(
    TagFeature* feature, int min_capacity, Arena* arena
) except -1 nogil:
    """Reallocate the sparse arrays, in one block, if they are shorter than `min_capacity`."""
    if min_capacity <= feature.capacity:
        return 0
    cdef Py_ssize_t capacity = max(min_capacity, 2 * feature.capacity)
    cdef Py_ssize_t sum_size = 0 if feature.key == NULL else sizeof(TagWeightSum)
    cdef Py_ssize_t entry_size = sizeof(double) + sizeof(int32_t) + sum_size
    # If `capacity` is odd, one int32_t of padding aligns `weight_sums`.
    cdef double* weights = <double*>allocate_aligned(arena, capacity * entry_size + sizeof(int32_t))
    cdef int32_t* tag_indices = <int32_t*>(weights + capacity)
    cdef TagWeightSum* weight_sums = <TagWeightSum*>(tag_indices + capacity + capacity % 2)
    if feature.nnz:
        memcpy(weights, feature.weights, feature.nnz * sizeof(double))
        memcpy(tag_indices, feature.tag_indices, feature.nnz * sizeof(int32_t))
        memcpy(weight_sums, feature.weight_sums, feature.nnz * sum_size)
    feature.weights = weights
    feature.tag_indices = tag_indices
    feature.weight_sums = weight_sums
    feature.capacity = capacity
    return 0


cdef inline int append_tag_weight(
    TagFeature* feature,
    int tag_index,
    double weight,
    TagWeightSum weight_sum,
    Py_ssize_t n_classes,
    Arena* arena,
) except -1 nogil:
    """Append an entry to the sparse row, and create or update the dense copy."""
    cdef Py_ssize_t dense_size = pad_class_count(n_classes) * sizeof(double)
    cdef Py_ssize_t first_unsynced = feature.nnz
    cdef Py_ssize_t k
    ensure_feature_capacity(feature, feature.nnz + 1, arena)
    feature.weights[feature.nnz] = weight
    feature.tag_indices[feature.nnz] = tag_index
    if feature.key != NULL:
        feature.weight_sums[feature.nnz] = weight_sum
    feature.nnz += 1
    if feature.dense_weights == NULL and feature.nnz >= TAGGER_MIN_DENSE_NNZ:
        if feature.nnz * TAGGER_DENSE_CLASSES_PER_WEIGHT + TAGGER_DENSE_EXTRA_CLASSES >= n_classes:
            feature.dense_weights = <double*>allocate_zeros(arena, dense_size)
            first_unsynced = 0
    for k in range(first_unsynced, feature.nnz):
        sync_dense_tag_weight(feature, k, n_classes)
    return 0


cdef inline void sync_dense_tag_weight(
    TagFeature* feature, Py_ssize_t k, Py_ssize_t n_classes
) noexcept nogil:
    """Copy entry `k` of the sparse row to the dense copy, if there is one."""
    if feature.dense_weights != NULL and feature.tag_indices[k] < n_classes:
        feature.dense_weights[feature.tag_indices[k]] = feature.weights[k]


cdef inline void prefetch_tag_feature(
    const TagFeature* feature, Py_ssize_t n_classes
) noexcept nogil:
    prefetch_l1(feature.source_dict)
    if feature.dense_weights != NULL:
        prefetch_bytes(feature.dense_weights, n_classes * sizeof(double))
    else:
        prefetch_l1(feature.weights)


cdef inline void accumulate_tag_scores(
    const TagFeature* feature, double value, Py_ssize_t n_classes, double* scores
) noexcept nogil:
    """Add `value` times the feature's row to `scores`."""
    cdef Row row
    if feature.dense_weights != NULL:
        row = make_dense_row(feature.dense_weights, pad_class_count(n_classes))
        add_scaled_row(row, scores, 1, value, NULL)
    elif feature.nnz:
        row = Row(feature.weights, feature.tag_indices, feature.nnz, 1)
        add_scaled_row(row, scores, 1, value, NULL)


cdef inline double compute_tag_weight_sum(
    const TagFeature* feature, Py_ssize_t k, int64_t step_count
) noexcept nogil:
    """Return the sum of weight `k` over the first `step_count` steps."""
    cdef int64_t n_pending_steps = step_count - feature.weight_sums[k].last_step
    return feature.weight_sums[k].total + n_pending_steps * feature.weights[k]
