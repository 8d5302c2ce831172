// Neighbour search in few dimensions, through a balanced k-d tree.

// Node 1 is the root, node i has the children 2i and 2i + 1, and a box is DIMENSIONS lows and then as many highs.
INLINE double squared_gap(const double* query, const double* __restrict__ boxes, int node) {
    const double* box = boxes + (Index)node * 2 * DIMENSIONS;
    double total = 0;
    UNROLL for (int axis = 0; axis < DIMENSIONS; ++axis) {
        const double gap = fmax(fmax(box[axis] - query[axis], query[axis] - box[DIMENSIONS + axis]), 0.0);
        total += gap * gap;
    }
    return total;
}

// Depth first, nearer child first. Leaf i is node n_leaves + i. A point whose id is negative only fills a leaf.
KERNEL search_tree(Index n_queries, Index one, const double* __restrict__ queries, const double* __restrict__ boxes,
                   Index n_leaves, Index leaf_size, const double* __restrict__ points,
                   const int* __restrict__ point_ids, Index k, Score* __restrict__ scores, int* __restrict__ ids) {
    FOR_THREAD(n_queries, one);
    Heap heap = {scores + row, ids + row, (int)k, n_queries};
    double query[DIMENSIONS], highest = scores[row], gaps[32];
    UNROLL for (int axis = 0; axis < DIMENSIONS; ++axis) query[axis] = queries[row * DIMENSIONS + axis];
    int waiting[32], n_waiting = 1;
    waiting[0] = 1, gaps[0] = 0;
    while (n_waiting) {
        int node = waiting[--n_waiting];
        double gap = gaps[n_waiting];
        while (gap < highest && node < n_leaves) {
            const double left = squared_gap(query, boxes, 2 * node), right = squared_gap(query, boxes, 2 * node + 1);
            node = 2 * node + (right < left), gap = fmin(left, right);
            waiting[n_waiting] = node ^ 1, gaps[n_waiting++] = fmax(left, right);
        }
        if (gap >= highest) continue;
        for (Index at = (node - n_leaves) * leaf_size, stop = at + leaf_size; at < stop; ++at) {
            double total = 0;
            UNROLL for (int axis = 0; axis < DIMENSIONS; ++axis) {
                const double offset = query[axis] - points[at * DIMENSIONS + axis];
                total += offset * offset;
            }
            if (total < highest && point_ids[at] >= 0) highest = heap.replace_top(total, point_ids[at]);
        }
    }
    heap.sort();
}
