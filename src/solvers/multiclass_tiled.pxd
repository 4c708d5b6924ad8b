# Several models on wide dense rows, filtered by approximate float32 dot products of one tile of
# rows at a time. Without a penalty, the float64 weights are updated lazily. No L1.

from dataset.dataset cimport Row, get_sample_index, read_row
from filter.score_bounds cimport set_bounds_from_tile
from filter.weights_f32 cimport WeightsF32, set_relative_error, sync_weights_f32, update_weights_f32
from linalg.dot_tiled cimport (
    TILE_ROWS, Tile, approximate_model_dots, approximate_tile_dots, get_tile_row,
)
from sgd.pending_updates cimport take_flush_flag
from sgd.state cimport SgdState, advance_penalty
from sgd.step cimport run_multiclass_step
from sgd.update cimport flush_pending_updates
from sgd.update_rule cimport Update
from simd.compiler cimport noinline_void
from simd.vector cimport NLANES_F32


cdef inline noinline_void train_multiclass_tiled(
    SgdState* state, Tile* tile, WeightsF32* copy, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """`wscale` must not be reset between `start` and `stop`."""
    cdef Py_ssize_t position, k
    cdef bint is_penalized = state.penalty.is_active
    cdef int tile_row
    cdef Row row
    set_relative_error(copy, True, &state.X)
    synchronize_models(state, copy, True)
    while start < stop:
        approximate_tile_dots(tile, &state.X, copy.weights, state.order, start, stop)
        for position in range(start, min(start + TILE_ROWS, stop)):
            tile_row = position - start
            advance_penalty(state, position)
            set_bounds_from_tile(
                &state.bounds, tile, tile_row, copy, state.w.matrix.intercept, state.w.wscale
            )
            if is_penalized:
                row = read_row(&state.X, get_sample_index(state.order, position, stop))
            for k in range(
                run_multiclass_step(state, position, &row if is_penalized else NULL, NULL)
            ):
                update_tile(tile, copy, state.step_updates[k], state.w.wscale, tile_row)
        if take_flush_flag(&state.pending) or is_penalized:
            synchronize_models(state, copy, False)
        start += TILE_ROWS
    flush_pending_updates(state)


cdef inline void update_tile(
    Tile* tile, WeightsF32* copy, Update update, double wscale, int tile_row
) noexcept nogil:
    """Update one model's float32 weights, and recompute its dot products with the tile."""
    cdef const float* x = get_tile_row(tile, tile_row)
    update_weights_f32(
        copy, update.model_index, x, tile.padded_length - NLANES_F32, tile.row_scales[tile_row],
        update.size / wscale,
    )
    if tile_row < TILE_ROWS - 1:
        approximate_model_dots(tile, copy.weights, update.model_index, 1)


cdef inline void synchronize_models(SgdState* state, WeightsF32* copy, bint force) noexcept nogil:
    """Copy the models that have been updated, or with `force` all of them."""
    cdef Py_ssize_t m
    flush_pending_updates(state)
    take_flush_flag(&state.pending)
    for m in range(state.w.matrix.n_models):
        if force or copy.is_unsynced[m]:
            sync_weights_f32(copy, &state.w.matrix, m)
