// Algebra on tall, narrow blocks. Each kernel is one pass, where cuBLAS would need one for each pair of blocks.

// Sums over rows are in Real for this many terms, and then go on in double.
#define RUN 32

// Up to three blocks side by side. An absent one has no packs.
#define BLOCKS(name)                                                                            \
    const Pack* __restrict__ name##0, Index name##_packs0, const Pack* __restrict__ name##1,    \
    Index name##_packs1, const Pack* __restrict__ name##2, Index name##_packs2
#define PASS(name) name##0, name##_packs0, name##1, name##_packs1, name##2, name##_packs2

struct Column {
    const Pack* top;
    Index stride;
};

INLINE Column column_of(BLOCKS(x), Index pack) {
    if (pack < x_packs0) return {x0 + pack, x_packs0};
    if (pack < x_packs0 + x_packs1) return {x1 + (pack - x_packs0), x_packs1};
    return {x2 + (pack - x_packs0 - x_packs1), x_packs2};
}

// parts[:, :, p] = left' diag(mass) right over every n_parts-th row from p. A thread has a tile of LANES x LANES.
KERNEL gram(Index n_parts, Index n_tiles, Index n, BLOCKS(left), BLOCKS(right), const Real* __restrict__ mass,
            double* __restrict__ parts) {
    FOR_THREAD(n_parts, n_tiles);
    const int across = right_packs0 + right_packs1 + right_packs2;
    const Column lefts = column_of(PASS(left), column / across), rights = column_of(PASS(right), column % across);
    double totals[LANES][LANES] = {};
    for (Index first = row; first < n; first += RUN * n_parts) {
        const int count = (int)min((n - first + n_parts - 1) / n_parts, (Index)RUN);
        Pack sums[LANES] = {};
        _Pragma("unroll 4") for (int step = 0; step < count; ++step) {
            const Index i = first + step * n_parts;
            const Pack x = lefts.top[i * lefts.stride], y = rights.top[i * rights.stride];
            FOR_LANE(l) add_scaled(sums[l], mass[i] * x.lane[l], y);
        }
        FOR_LANE(l) FOR_LANE(r) totals[l][r] += sums[l].lane[r];
    }
    const Index corner = (column / across * across * LANES + column % across) * LANES;
    FOR_LANE(l) FOR_LANE(r) parts[(corner + l * across * LANES + r) * n_parts + row] = totals[l][r];
}

// The diagonal of `gram`.
KERNEL column_dots(Index n_parts, Index packs, Index n, const Pack* __restrict__ left, const Pack* __restrict__ right,
                   const Real* __restrict__ mass, double* __restrict__ parts) {
    FOR_THREAD(n_parts, packs);
    double totals[LANES] = {};
    _Pragma("unroll 4") for (Index i = row; i < n; i += n_parts) {
        const Pack x = left[i * packs + column], y = right[i * packs + column];
        FOR_LANE(l) totals[l] += (double)(mass[i] * x.lane[l] * y.lane[l]);
    }
    FOR_LANE(l) parts[(column * LANES + l) * n_parts + row] = totals[l];
}

// out = [x] mix + add, where `add` may be null. A thread has ROWS rows, n_parts apart, which share its loads of `mix`.
KERNEL combine(Index n_parts, Index packs, Index n, BLOCKS(x), const Pack* __restrict__ mix,
               const Pack* __restrict__ add, Pack* __restrict__ out) {
    FOR_THREAD(n_parts, packs);
    Index rows[ROWS];
    Pack sums[ROWS] = {};
    UNROLL for (int r = 0; r < ROWS; ++r) rows[r] = min(row + r * n_parts, n - 1);
    for (Index pack = 0; pack < x_packs0 + x_packs1 + x_packs2; ++pack) {
        const Column source = column_of(PASS(x), pack);
        Pack terms[ROWS];
        UNROLL for (int r = 0; r < ROWS; ++r) terms[r] = source.top[rows[r] * source.stride];
        FOR_LANE(l) {
            const Pack shares = mix[(pack * LANES + l) * packs + column];
            UNROLL for (int r = 0; r < ROWS; ++r) add_scaled(sums[r], terms[r].lane[l], shares);
        }
    }
    UNROLL for (int r = 0; r < ROWS; ++r) {
        if (row + r * n_parts >= n) break;
        if (add) add_scaled(sums[r], 1, add[rows[r] * packs + column]);
        out[rows[r] * packs + column] = sums[r];
    }
}

// out = a x + b y[picks], where a and b are one row each, and null `picks` takes every row. `out` may be x.
KERNEL add_columns(Index n, Index packs, double a, const Pack* __restrict__ a_columns, const Pack* x, double b,
                   const Pack* __restrict__ b_columns, const Pack* y, const int* __restrict__ picks, Pack* out) {
    FOR_THREAD(n, packs);
    const Pack left = x[row * packs + column], right = y[(picks ? picks[row] : row) * packs + column];
    const Pack as = a_columns ? a_columns[column] : filled((Real)a);
    const Pack bs = b_columns ? b_columns[column] : filled((Real)b);
    Pack result;
    FOR_LANE(l) result.lane[l] = as.lane[l] * left.lane[l] + bs.lane[l] * right.lane[l];
    out[row * packs + column] = result;
}

// Uniform on (-1, 1): the SplitMix64 hash of each entry's place.
KERNEL fill_random(Index n, Index packs, Index key, Pack* __restrict__ out) {
    FOR_THREAD(n, packs);
    Pack result;
    FOR_LANE(l) {
        unsigned long long bits = key + ((row * packs + column) * LANES + l) * 0x9E3779B97F4A7C15ull;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
        result.lane[l] = (Real)((double)(Index)(bits ^ bits >> 31) / 9223372036854775808.0);
    }
    out[row * packs + column] = result;
}
