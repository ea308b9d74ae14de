#!/bin/sh
# Prints the path of the newest llvm-config, 14 or later, whose headers are installed.
for version in $(seq 40 -1 14) ""; do
    program=$(command -v "llvm-config${version:+-$version}") || continue
    if [ -f "$("$program" --includedir)/llvm-c/LLJIT.h" ] &&
        [ "$("$program" --version | cut -d. -f1)" -ge 14 ]; then
        echo "$program"
        exit 0
    fi
done
exit 1
