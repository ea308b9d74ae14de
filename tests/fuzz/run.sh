#!/bin/sh
# run.sh BUILD SECONDS: runs each target under libFuzzer. Its corpus and what it finds stay in BUILD.
set -eu
here=$(dirname "$0") build=$1 seconds=$2

fuzz() {
    name=$1
    shift
    mkdir -p "$build/corpus/$name"
    rm -rf "$build/cache"
    TREADLE_CACHE_DIR="$build/cache" "$build/tests/fuzz/fuzz_$name" "$@" \
        -max_total_time="$seconds" -artifact_prefix="$build/" -print_final_stats=1 \
        "$build/corpus/$name" "$here/inputs/$name"
}

python3 "$here/seeds.py" "$build/corpus/kernel_text"
fuzz kernel_text -max_len=2500 -dict="$here/kernel_text.dict"
fuzz schedule_text -max_len=400 -dict="$here/schedule_text.dict"
fuzz cache_entry
