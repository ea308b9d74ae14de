#!/bin/sh
# Installs the last commit in each way that docs/install.md gives, and uses what was installed.
#
#     check.sh PYTHON CHECK...
#
# PYTHON has the packages of requirements.txt in this folder. All else goes into build/installs.
set -eu
cd "$(dirname "$0")/../.."
python=$("$1" -c 'import sys; print(sys.executable)')
shift
top=$PWD
here=$top/tests/installs
work=$top/build/installs/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
built=$work/$(git rev-parse --short HEAD)
export TREADLE_CACHE_DIR="$built/cache" PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH

# Makes the environment named $1, if need be, and installs the rest in it. $bin is then its programs.
environment() {
    bin=$work/$1/bin
    [ -d "$bin" ] || "$python" -m venv "$work/$1"
    shift
    "$bin/pip" uninstall -qqy treadle
    "$bin/pip" install -q --no-compile "$@"
}

need_sdist() {
    [ -d "$built/source" ] || git clone -q "$top" "$built/source"
    [ -d "$built/sdist" ] || "$python" -m build -qq --sdist -o "$built/sdist" "$built/source"
}

# It is built from the sdist, so it shows that to be complete too.
need_wheel() {
    need_sdist
    if [ ! -d "$built/wheel" ]; then
        "$python" -m pip wheel -q --no-deps -w "$built/plain" "$built"/sdist/*.tar.gz
        PATH=$(dirname "$python"):$PATH auditwheel repair -w "$built/wheel" "$built"/plain/*.whl
    fi
    wheel=$(echo "$built"/wheel/*.whl)
}

check_wheel() {
    need_wheel
    "$python" "$here/licences.py" "$wheel"
    environment oldest-numpy --only-binary :all: "$wheel" "numpy==${OLDEST_NUMPY:-1.26.0}"
    "$bin/treadle" check "$here/typed.py"
    "$bin/python" "$here/bare.py" "$work/root" "$here/together.py" treadle
}

check_sdist() {
    need_sdist
    environment sdist --no-cache-dir "$built"/sdist/*.tar.gz
    "$bin/python" "$here/together.py" treadle
}

check_git() {
    environment git --no-cache-dir "git+file://$top@$(git rev-parse HEAD)"
    "$bin/python" "$here/together.py" treadle
}

# Each library comes first and last, and on each side of each other one.
check_peers() {
    need_wheel
    environment peers "$wheel" jax numba taichi torch
    set -- treadle numba jax torch taichi
    for _ in 1 2 3 4 5; do
        "$bin/python" "$here/together.py" "$@"
        "$bin/python" "$here/together.py" "$5" "$4" "$3" "$2" "$1"
        set -- "$2" "$3" "$4" "$5" "$1"
    done
}

check_types() {
    need_wheel
    environment types "$wheel" mypy
    cd "$work"
    "$bin/mypy" --config-file= --strict "$here/typed.py"
    "$bin/python" "$here/typed.py"
}

# The installation is moved before it is used, as a package manager would move it.
check_cmake() {
    need_sdist
    cmake -S "$built/source" -B "$built/library" -G Ninja >/dev/null
    cmake --build "$built/library" >/dev/null
    rm -rf "$built/moved" "$built/outside"
    cmake --install "$built/library" --prefix "$built/prefix" >/dev/null
    mv "$built/prefix" "$built/moved"
    "$built/moved/bin/treadle" check "$here/typed.py"

    cmake -S "$here/outside" -B "$built/outside" -DCMAKE_PREFIX_PATH="$built/moved" >/dev/null
    cmake --build "$built/outside" >/dev/null
    "$built/outside/from_c"

    PKG_CONFIG_PATH=$(dirname "$(find "$built/moved" -name treadle.pc)")
    export PKG_CONFIG_PATH
    # shellcheck disable=SC2046
    cc examples/from_c.c $(pkg-config --cflags --libs treadle) -o "$built/outside/by_pkg_config"
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir treadle) "$built/outside/by_pkg_config"
}

test_with_jax() {
    need_wheel
    environment "$@" "$wheel" pytest
    "$bin/python" -c 'import jax; print("JAX", jax.__version__)'
    cd "$built/source"
    "$bin/python" -m pytest -q tests/fronts/test_jax*.py tests/cuda/test_cuda_jax.py
}

check_oldest_jax() { test_with_jax oldest-jax jax==0.6.2; }
check_newest_jax() { test_with_jax newest-jax --upgrade jax; }
check_neon() { sh "$here/neon.sh" "$python"; }

mkdir -p "$built"
for check in "$@"; do
    echo "== $check"
    ("check_$check")
done
echo "All passed: $*"
