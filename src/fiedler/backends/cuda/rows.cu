// The sparse matrix times a block. A thread sums one pack of one row, so a row of x is fetched as whole sectors.
//
// A row of more than LONG_ROW entries is first summed in pieces, by a thread each, so that no hub holds up the rest.

// The sum of weight (own - x[column]) over every step-th entry from `first`.
INLINE Pack sum_differences(const int* __restrict__ indices, const Real* __restrict__ weights,
                            const Pack* __restrict__ x, int packs, const Pack own, Index first, Index stop, int step) {
    Pack total = filled(0);
    for (; first < stop; first += 4 * step) {
        // All four loads are issued before one is used. Past the end they repeat the first, with no weight.
        Pack others[4];
        Real shares[4];
        UNROLL for (int u = 0; u < 4; ++u) {
            const bool inside = first + u * step < stop;
            const Index at = inside ? first + u * step : first;
            others[u] = x[(Index)indices[at] * packs];
            shares[u] = weights[at] * inside;
        }
        UNROLL for (int u = 0; u < 4; ++u) FOR_LANE(l) total.lane[l] += shares[u] * (own.lane[l] - others[u].lane[l]);
    }
    return total;
}

// Row i has the pieces from first_piece[i] to first_piece[i + 1], which take its entries in turn.
KERNEL sum_pieces(Index n_pieces, Index packs, const int* __restrict__ indptr, const int* __restrict__ indices,
                  const Real* __restrict__ weights, const int* __restrict__ first_piece,
                  const int* __restrict__ owners, Index differences, const Pack* __restrict__ x,
                  Pack* __restrict__ pieces) {
    FOR_THREAD(n_pieces, packs);
    const int i = owners[row], count = first_piece[i + 1] - first_piece[i];
    const Pack own = differences ? x[i * packs + column] : filled(0);
    const Index first = indptr[i] + (row - first_piece[i]), stop = indptr[i + 1];
    pieces[row * packs + column] = sum_differences(indices, weights, x + column, packs, own, first, stop, count);
}

// out = keep x + factors (a A x + b x + c z), with `b_columns` for b if given. `factors` and `z` may be null too.
// A is a stencil if there is `ground`, and otherwise minus the matrix, with no terms in x. `out` may be z.
KERNEL product(Index n, Index packs, const int* __restrict__ indptr, const int* __restrict__ indices,
               const Real* __restrict__ weights, const int* __restrict__ first_piece, const Pack* __restrict__ pieces,
               const Real* __restrict__ ground, const Pack* __restrict__ x, double a, double b,
               const Pack* __restrict__ b_columns, const Pack* z, double c, const Real* __restrict__ factors,
               double keep, Pack* out) {
    FOR_THREAD(n, packs);
    const Index at = row * packs + column;
    const int first = indptr[row], stop = indptr[row + 1];
    const Pack own = ground ? x[at] : filled(0), extra = z ? z[at] : filled(0);
    const Real own_weight = ground ? ground[row] : 0, factor = factors ? factors[row] : 1;
    Pack image = filled(0);
    if (stop - first <= LONG_ROW) {
        image = sum_differences(indices, weights, x + column, packs, own, first, stop, 1);
    } else {
        for (int piece = first_piece[row]; piece < first_piece[row + 1]; ++piece)
            add_scaled(image, 1, pieces[piece * packs + column]);
    }
    add_scaled(image, own_weight, own);
    const Pack shifts = b_columns ? b_columns[column] : filled((Real)b);
    Pack result;
    FOR_LANE(l) {
        const Real sum = (Real)a * image.lane[l] + (shifts.lane[l] * own.lane[l] + (Real)c * extra.lane[l]);
        result.lane[l] = (Real)keep * own.lane[l] + factor * sum;
    }
    out[at] = result;
}
