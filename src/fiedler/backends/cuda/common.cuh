// Put before every file of kernels, after the #defines that choose its types. Keep these files to ASCII: CuPy writes
// them out again in the locale's encoding.
//
// A launch covers rows x columns with one thread each. No thread waits for another or reads what another writes,
// apart from integer atomics, so results do not depend on timing. Scalar arguments are Index or double.

typedef long long Index;

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

// Declares `row` and `column`. Threads that are next to each other in a warp have adjacent columns.
#define FOR_THREAD(n_rows, n_columns)                                \
    const Index row = (Index)blockIdx.x * blockDim.y + threadIdx.y;  \
    const int column = blockIdx.y * blockDim.x + threadIdx.x;        \
    if (row >= (n_rows) || column >= (n_columns)) return

#ifdef LANES
// Adjacent columns of a block, which move in 16-byte loads. A row is `packs` of them.
struct alignas(LANES == 1 ? sizeof(Real) : 16) Pack {
    Real lane[LANES];
};

#define FOR_LANE(l) UNROLL for (int l = 0; l < LANES; ++l)

INLINE Pack filled(Real value) {
    Pack result;
    FOR_LANE(l) result.lane[l] = value;
    return result;
}

INLINE void add_scaled(Pack& total, Real factor, const Pack term) {
    FOR_LANE(l) total.lane[l] += factor * term.lane[l];
}
#endif

#ifdef Score
// Each query's k lowest scores so far, highest first. Slots are `stride` apart, so that a warp's queries are adjacent.
struct Heap {
    Score* scores;
    int* ids;
    int k;
    Index stride;

    // Put an item in place of the highest, and return the new highest score.
    INLINE Score replace_top(Score score, int id) {
        int slot = 0;
        for (int child = 1; child < k; child = 2 * slot + 1) {
            const Score left = scores[child * stride], right = scores[min(child + 1, k - 1) * stride];
            const Score higher = right > left ? right : left;
            if (higher <= score) break;
            child += right > left;
            scores[slot * stride] = higher;
            ids[slot * stride] = ids[child * stride];
            slot = child;
        }
        scores[slot * stride] = score;
        ids[slot * stride] = id;
        return scores[0];
    }

    // Put the items in ascending order, which ends the heap.
    INLINE void sort() {
        while (--k > 0) {
            const Score last = scores[k * stride];
            const int id = ids[k * stride];
            scores[k * stride] = scores[0];
            ids[k * stride] = ids[0];
            replace_top(last, id);
        }
    }
};
#endif
