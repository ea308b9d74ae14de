#!/bin/sh
# Builds treadle for AArch64 against Debian's Python and LLVM for that machine, and runs tests of the
# generated code under qemu. Nothing for AArch64 is installed: it is all unpacked into build/.
#
#     neon.sh PYTHON [arguments for pytest]        LLVM=19 picks that version
set -eu
cd "$(dirname "$0")/../.."
pip="$1 -m pip"
shift
llvm=llvm${LLVM:+-$LLVM}
work=$PWD/build/installs/neon-$llvm
root=$work/root

foreign_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache="$work" \
        -o Dir::State::lists="$work/lists" -o Dir::State::status="$work/status" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

# $1 is the wrapper to write, and $2 the program that it runs.
wrap() {
    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" -0 "$0" "%s" "$@"\n' "$root" "$2" >"$1"
    chmod +x "$1"
}

unpack() {
    mkdir -p "$work/lists/partial" "$work/archives/partial"
    : >"$work/status"
    foreign_apt update
    foreign_apt install --download-only --no-install-recommends \
        python3 libpython3-dev "$llvm-dev" libzstd-dev zlib1g-dev libgomp1
    for package in "$work"/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
    find "$root" -lname '/*' -exec sh -c 'ln -sfnr "$0$(readlink "$1")" "$1"' "$root" {} \;
    wrap "$root/usr/bin/python" "$root/usr/bin/python3"
    llvm_bin=$(echo "$root"/usr/lib/llvm-*/bin)
    wrap "$llvm_bin/config" "$llvm_bin/llvm-config"
    version=$("$root/usr/bin/python" -c 'import platform; print(platform.python_version())')
    $pip install -q --target "$work/site" --platform manylinux_2_28_aarch64 --only-binary :all: \
        --python-version "$version" numpy scipy pytest
    touch "$work/unpacked"
}

[ -f "$work/unpacked" ] || unpack
export PYTHONPATH="$work/site"
cmake -S . -B "$work/build" -G Ninja -DTREADLE_PYTHON=ON -DCMAKE_SYSROOT="$root" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DPython_EXECUTABLE="$root/usr/bin/python" \
    -DLLVM_CONFIG="$(echo "$root"/usr/lib/llvm-*/bin/config)" >/dev/null
cmake --build "$work/build" >/dev/null
cmake --install "$work/build" --prefix "$work/site" >/dev/null
cp -R python/treadle "$work/site"

# Tests of exports call `cc`.
mkdir -p "$work/bin"
printf '#!/bin/sh\nexec aarch64-linux-gnu-gcc --sysroot="%s" "$@"\n' "$root" >"$work/bin/cc"
chmod +x "$work/bin/cc"
export PATH="$work/bin:$PATH"

[ $# -gt 0 ] || set -- tests/language/test_arithmetic.py tests/cpu/test_atomics.py tests/language/test_control_flow.py \
    tests/language/test_halves.py tests/cpu/test_maths.py tests/cpu/test_miscompiles.py tests/language/test_random.py \
    tests/cpu/test_random_kernels.py tests/cpu/test_reductions.py tests/language/test_run_time_errors.py \
    tests/cpu/test_scatter.py tests/cpu/test_spiking.py tests/cpu/test_vectors_and_masks.py
export TREADLE_TEST_SEEDS="${TREADLE_TEST_SEEDS:-0:40}"
"$root/usr/bin/python" -m pytest -q -k "not cuda" "$@"
