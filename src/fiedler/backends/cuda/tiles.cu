// Neighbour search in many dimensions: the top-k of tiles of scores, and the true distances of the candidates.

#define AHEAD 16

// Offer each query its column of `tile`, whose rows are the points from `first_id` on.
KERNEL keep_lowest(Index n_queries, Index one, const Score* __restrict__ tile, Index n_points, Index first_id, Index k,
                   Score* __restrict__ scores, int* __restrict__ ids) {
    FOR_THREAD(n_queries, one);
    Heap heap = {scores + row, ids + row, (int)k, n_queries};
    Score highest = scores[row];
    for (Index first = 0; first < n_points; first += AHEAD) {
        // Nearly all scores are too high, so a batch is first read with nothing in the way of its loads.
        unsigned hopeful = 0;
        UNROLL for (int u = 0; u < AHEAD; ++u)
            hopeful |= (unsigned)(tile[min(first + u, n_points - 1) * n_queries + row] < highest) << u;
        for (; hopeful; hopeful &= hopeful - 1) {
            const Index point = first + __ffs(hopeful) - 1;
            if (point >= n_points) break;
            const Score score = tile[point * n_queries + row];
            if (score < highest) highest = heap.replace_top(score, (int)(first_id + point));
        }
    }
}

// The squared distance from each query to each of its k candidates, in units of 1 / scale.
KERNEL measure(Index n_queries, Index k, const Query* __restrict__ queries, const Point* __restrict__ points, Index d,
               const int* __restrict__ candidates, double scale, double* __restrict__ out) {
    FOR_THREAD(n_queries, k);
    const Query* query = queries + row * d;
    const Point* point = points + candidates[row * k + column] * d;
    double total = 0;
    _Pragma("unroll 8") for (Index axis = 0; axis < d; ++axis) {
        const double offset = ((double)query[axis] - (double)point[axis]) * scale;
        total += offset * offset;
    }
    out[row * k + column] = total;
}
