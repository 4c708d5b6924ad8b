# A view of `coef_` and `intercept_`. A model is one row of weights with its intercept.

cdef struct WeightMatrix:
    double* weights
    double* intercept
    Py_ssize_t n_models, n_features
    Py_ssize_t model_stride, feature_stride  # in values


cdef inline double* get_model_weights(
    const WeightMatrix* matrix, Py_ssize_t model_index
) noexcept nogil:
    return matrix.weights + model_index * matrix.model_stride


cdef inline Py_ssize_t count_weights(const WeightMatrix* matrix) noexcept nogil:
    return matrix.n_models * matrix.n_features
