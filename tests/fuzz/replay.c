/* Stands in for libFuzzer in `make test`, so that any C compiler will do. It runs each file that is
 * named, and then seeded mutations of it. */
#include "target.h"

enum { MAX_BYTES = 4096, MUTATIONS = 500, MAX_PIECE = 24 };

static size_t below(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

/* Puts a piece of the input, or one odd byte, in the place of another piece. */
static size_t mutate(const uint8_t *from, size_t size, uint8_t *to) {
    size_t cut = below(size + 1), source = below(size + 1);
    size_t dropped = below(MAX_PIECE) % (size - cut + 1);
    size_t added = below(MAX_PIECE) % (size - source + 1);
    memcpy(to, from, cut);
    memcpy(to + cut, from + source, added);
    if (added == 1) to[cut] = (uint8_t)below(256);
    memcpy(to + cut + added, from + cut + dropped, size - cut - dropped);
    return size - dropped + added;
}

int main(int argc, char **argv) {
    static uint8_t seed[MAX_BYTES], mutant[MAX_BYTES + MAX_PIECE];
    CHECK(argc > 1);
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        CHECK(file);
        size_t size = fread(seed, 1, sizeof seed, file);
        fclose(file);
        LLVMFuzzerTestOneInput(seed, size);
        for (int k = 0; k < MUTATIONS; k++)
            LLVMFuzzerTestOneInput(mutant, mutate(seed, size, mutant));
    }
    return 0;
}
