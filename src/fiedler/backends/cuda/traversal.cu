// One level of a breadth-first search. A warp shares out each node's entries.
//
// sizes[d] counts the nodes at depth d, so the host can queue many levels without waiting for one. The order within
// `next` depends on timing, and the depths do not.
KERNEL visit_level(Index n_warps, Index warp, const int* __restrict__ indptr, const int* __restrict__ indices,
                   Index depth, const int* __restrict__ frontier, int* __restrict__ next, int* sizes, int* depths) {
    FOR_THREAD(n_warps, warp);
    const int size = sizes[depth];
    for (Index at = row; at < size; at += n_warps) {
        const int i = frontier[at];
        for (Index entry = (Index)indptr[i] + column; entry < indptr[i + 1]; entry += warp) {
            const int j = indices[entry];
            if (depths[j] < 0 && atomicCAS(depths + j, -1, (int)depth + 1) < 0)
                next[atomicAdd(sizes + depth + 1, 1)] = j;
        }
    }
}
