# The joint rule in its dual form, on one block of samples of the kernel perceptron.

cdef inline void train_dual(
    const double[:, ::1] gram,  # shape (n_samples, n_samples)
    const int[::1] y_encoded,
    const double[::1] sample_weight,
    double margin,
    double[:, ::1] scores,  # IN, OUT: shape (n_classes, n_samples), so updates are contiguous
    double[:, ::1] updates,  # OUT: shape (n_samples, n_classes), zeros on entry
) noexcept nogil:
    cdef Py_ssize_t i, k, class_index, true_class, competing_class
    for i in range(y_encoded.shape[0]):
        true_class = y_encoded[i]
        competing_class = 1 if true_class == 0 else 0
        for class_index in range(scores.shape[0]):
            if class_index != true_class and scores[class_index, i] > scores[competing_class, i]:
                competing_class = class_index
        if scores[true_class, i] - scores[competing_class, i] <= margin:
            updates[i, true_class] = sample_weight[i]
            updates[i, competing_class] = -sample_weight[i]
            for k in range(i + 1, y_encoded.shape[0]):
                scores[true_class, k] += sample_weight[i] * gram[i, k]
                scores[competing_class, k] -= sample_weight[i] * gram[i, k]
