// Just enough of CUDA for g++ to compile the kernels, and to run their threads one after another.
// That is a schedule which a GPU could choose too, since no kernel has a barrier or a warp shuffle.
#include <type_traits>
#include <utility>

#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)

#define fmin __builtin_fmin
#define fmax __builtin_fmax

static struct { unsigned x, y; } blockIdx, blockDim, threadIdx;

template <class T> T min(T a, T b) { return b < a ? b : a; }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int atomicAdd(int* at, int amount) { return std::exchange(*at, *at + amount); }
inline int atomicCAS(int* at, int expected, int value) { return std::exchange(*at, *at == expected ? value : *at); }

// Write NumPy's code for a parameter, after a star if it is a pointer. A struct is a Pack.
template <class T> void describe(char*& text) {
    if constexpr (std::is_pointer_v<T>) {
        *text++ = '*';
        describe<std::remove_cv_t<std::remove_pointer_t<T>>>(text);
    } else if constexpr (std::is_class_v<T>) {
        describe<std::remove_extent_t<decltype(T::lane)>>(text);
    } else {
        *text++ = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
        *text++ = '0' + sizeof(T);
        *text++ = ' ';
    }
}

template <class... Parameters> void describe(void (*)(Parameters...), char* text) { (describe<Parameters>(text), ...); }

template <class T> T from_bytes(const long long* word) {
    T value;
    __builtin_memcpy(&value, word, sizeof value);
    return value;
}

// `shape` is the grid's x and y, the block's x and y, and whether to take the threads in reverse.
template <class... Parameters, std::size_t... at>
void run(void (*kernel)(Parameters...), const long long* shape, const long long* words, std::index_sequence<at...>) {
    const unsigned columns = shape[1] * shape[2], rows = shape[0] * shape[3];
    blockDim.x = shape[2], blockDim.y = shape[3];
    for (unsigned r = 0; r < rows; ++r) {
        const unsigned row = shape[4] ? rows - 1 - r : r;
        blockIdx.x = row / blockDim.y, threadIdx.y = row % blockDim.y;
        for (unsigned c = 0; c < columns; ++c) {
            const unsigned column = shape[4] ? columns - 1 - c : c;
            blockIdx.y = column / blockDim.x, threadIdx.x = column % blockDim.x;
            kernel(from_bytes<Parameters>(words + at)...);
        }
    }
}

template <class... Parameters> void run(void (*kernel)(Parameters...), const long long* shape, const long long* words) {
    run(kernel, shape, words, std::index_sequence_for<Parameters...>());
}

#define EXPORT(kernel)                                                                                          \
    extern "C" void describe_##kernel(char* text) { describe(kernel, text); }                                   \
    extern "C" void run_##kernel(const long long* shape, const long long* words) { run(kernel, shape, words); }
