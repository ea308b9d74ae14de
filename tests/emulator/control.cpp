/* control.cpp: settings, statistics and the fault record, and the calls that tests use on them. */
#include <cstdarg>
#include <cstdio>

#include "emulator.h"

static uint64_t number_from_environment(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, nullptr, 10) : otherwise;
}

std::mutex big_lock;
Statistics statistics;
Live live;
Settings settings = {
    number_from_environment("TREADLE_EMULATOR_SEED", 1),
    number_from_environment("TREADLE_EMULATOR_CHECKED", 1),
    number_from_environment("TREADLE_EMULATOR_SM_COUNT", 4),
    number_from_environment("TREADLE_EMULATOR_REAL_NVRTC", 1),
};
Random dice = {settings.seed};
Result sticky_error;
std::string &fault_text = immortal<std::string>();

std::string format(const char *pattern, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    return text;
}

void set_fault(Result code, const std::string &text) {
    if (sticky_error) return;
    sticky_error = code;
    fault_text = text;
}

EXPORT void emu_read_counts(Statistics *counted, Live *alive) {
    std::lock_guard<std::mutex> guard(big_lock);
    *counted = statistics;
    *alive = live;
}

EXPORT void emu_reset_statistics() {
    std::lock_guard<std::mutex> guard(big_lock);
    statistics = {};
}

EXPORT void emu_read_fault(char *text, int capacity) {
    std::lock_guard<std::mutex> guard(big_lock);
    snprintf(text, capacity, "%s", fault_text.c_str());
}

EXPORT void emu_clear_fault() {
    std::lock_guard<std::mutex> guard(big_lock);
    if (sticky_error) finish_everything(); /* Drops the work that was queued behind the fault. */
    sticky_error = OK;
    fault_text.clear();
}

EXPORT void emu_synchronize() {
    std::lock_guard<std::mutex> guard(big_lock);
    finish_everything();
}

/* A negative argument leaves its setting as it is. */
EXPORT void emu_configure(int64_t seed, int64_t checked, int64_t sm_count, int64_t real_nvrtc) {
    std::lock_guard<std::mutex> guard(big_lock);
    if (seed >= 0) dice.state = settings.seed = seed;
    if (checked >= 0) settings.checked = checked;
    if (sm_count >= 0) settings.sm_count = sm_count;
    if (real_nvrtc >= 0) settings.real_nvrtc = real_nvrtc;
}
