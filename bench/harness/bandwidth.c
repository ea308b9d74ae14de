/* Memory bandwidth on several threads: `bandwidth THREADS` prints "name: GB/s" lines.
 * Each figure counts the bytes that the program reads plus those it writes. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#if defined(__AVX512F__)
#include <immintrin.h>
typedef __m512i vector;
#define stream_store _mm512_stream_si512
#elif defined(__AVX2__)
#include <immintrin.h>
typedef __m256i vector;
#define stream_store _mm256_stream_si256
#elif defined(__SSE2__)
#include <emmintrin.h>
typedef __m128i vector;
#define stream_store _mm_stream_si128
#else
typedef long long vector __attribute__((vector_size(16)));
#endif

/* The working set of the "memory" cases, so that the last-level cache helps both alike. */
#define TOTAL_BYTES ((size_t)160 * 1000 * 1000)
#define HUGE_PAGE ((size_t)2 << 20)
enum { REPEATS = 5, MAX_THREADS = 1024, MAX_STREAMS = 4 };

/* Moves `count` vectors in all, as `streams` interleaved sequences. */
typedef void (*probe)(vector *data, size_t count, size_t streams);

static void probe_read(vector *data, size_t count, size_t streams) {
    size_t length = count / streams;
    vector sum = {0};
    for (size_t i = 0; i < length; i += 4)
        for (const vector *p = data + i; p < data + count; p += length)
            sum |= (p[0] | p[1]) | (p[2] | p[3]);
    data[0] = sum;
}

static void probe_copy(vector *data, size_t count, size_t streams) {
    size_t half = count / 2, length = half / streams;
    /* Volatile, or the loop could become a memcpy, which streams large blocks. */
    volatile vector *target = data + half;
    for (size_t i = 0; i < length; i += 4)
        for (size_t j = i; j < half; j += length)
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) target[j + k] = data[j + k];
}

/* Writes lines that were read anyway, which is cheaper than either kind of copy. */
static void probe_update(vector *data, size_t count, size_t streams) {
    size_t half = count / 2, length = half / streams;
    for (size_t i = 0; i < length; i += 4)
        for (size_t j = i; j < half; j += length)
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) data[half + j + k] ^= data[j + k];
}

#ifdef stream_store
static void probe_stream(vector *data, size_t count, size_t streams) {
    size_t half = count / 2, length = half / streams;
    for (size_t i = 0; i < length; i += 4)
        for (size_t j = i; j < half; j += length)
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) stream_store(data + half + j + k, data[j + k]);
    _mm_sfence();
}
#endif

static const struct {
    const char *name;
    probe run;
    double traffic; /* Bytes moved per byte of the working set. */
} probes[] = {
    {"read", probe_read, 1},
    {"copy", probe_copy, 1},
    {"update", probe_update, 1.5},
#ifdef stream_store
    {"non-temporal copy", probe_stream, 1},
#endif
};

static pthread_barrier_t barrier;
static size_t threads, vectors_per_thread;

static void fail(const char *message) {
    fprintf(stderr, "bandwidth: %s\n", message);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Each thread touches its own share first, on huge pages as NumPy asks for. */
static vector *allocate(void) {
    size_t bytes = (vectors_per_thread * sizeof(vector) / HUGE_PAGE + 1) * HUGE_PAGE;
    vector *data = aligned_alloc(HUGE_PAGE, bytes);
    if (!data) fail("out of memory");
    madvise(data, bytes, MADV_HUGEPAGE);
    return memset(data, 1, bytes);
}

/* From the first thread's start to the last one's end, as threads wake at different times. */
static double time_together(probe run, vector *data, size_t streams, size_t thread) {
    static double starts[MAX_THREADS], ends[MAX_THREADS];
    pthread_barrier_wait(&barrier);
    starts[thread] = now();
    run(data, vectors_per_thread, streams);
    ends[thread] = now();
    pthread_barrier_wait(&barrier);
    double first = starts[0], last = ends[0];
    for (size_t t = 1; t < threads; t++) {
        first = starts[t] < first ? starts[t] : first;
        last = ends[t] > last ? ends[t] : last;
    }
    return last - first;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Some processors need several streams to fill their queues; a limit is the best of them. As for a
 * kernel, a time is the best of a few medians. */
static double best_seconds(probe run, vector *data, size_t thread) {
    double best = 1e9, seconds[REPEATS];
    for (size_t streams = 1; streams <= MAX_STREAMS; streams *= 2) {
        for (int i = 0; i < REPEATS; i++) seconds[i] = time_together(run, data, streams, thread);
        qsort(seconds, REPEATS, sizeof *seconds, compare);
        best = seconds[REPEATS / 2] < best ? seconds[REPEATS / 2] : best;
    }
    return best;
}

static void *work(void *argument) {
    size_t thread = (size_t)argument;
    vector *data = allocate();
    double bytes = (double)(threads * vectors_per_thread * sizeof(vector));
    for (size_t p = 0; p < sizeof probes / sizeof *probes; p++) {
        double seconds = best_seconds(probes[p].run, data, thread);
        if (thread == 0)
            printf("%s: %.2f\n", probes[p].name, probes[p].traffic * bytes / seconds / 1e9);
    }
    free(data);
    return NULL;
}

int main(int argc, char **argv) {
    threads = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) fail("give the number of threads, from 1 to 1024");
    size_t granule = (size_t)2 * 4 * MAX_STREAMS; /* Two halves, four vectors a step. */
    vectors_per_thread = TOTAL_BYTES / sizeof(vector) / threads / granule * granule;
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    pthread_t handles[MAX_THREADS];
    for (size_t t = 0; t < threads; t++)
        if (pthread_create(&handles[t], NULL, work, (void *)t)) fail("cannot start a thread");
    for (size_t t = 0; t < threads; t++) pthread_join(handles[t], NULL);
    return 0;
}
