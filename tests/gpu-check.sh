#!/bin/sh
# Builds treadle without LLVM, then tests and benchmarks it on the GPU. It installs nothing.
# The limits on the tests and the benchmarks keep the whole under 8 minutes.
#
#     gpu-check.sh PYTHON [--emulate] [arguments for pytest]
set -eu
cd "$(dirname "$0")/.."
python=$("$1" -c 'import sys; print(sys.executable)')
shift
site=$PWD/build/gpu/site

cmake -S . -B build/gpu -DTREADLE_PYTHON=ON -DTREADLE_LLVM=OFF -DPython_EXECUTABLE="$python" >/dev/null
cmake --build build/gpu --parallel "$(nproc)" >/dev/null
rm -rf "$site"
cmake --install build/gpu --prefix "$site" >/dev/null
cp -R python/treadle "$site"
export PYTHONPATH="$site${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1
export XLA_PYTHON_CLIENT_PREALLOCATE=false PYTEST_DISABLE_PLUGIN_AUTOLOAD=1

if [ "${1-}" = --emulate ]; then
    shift
    TREADLE_NVRTC=$(cd tests && "$python" -c 'import emulator; print(emulator.build())')
    export TREADLE_NVRTC TREADLE_CUDA_DRIVER="$TREADLE_NVRTC" TREADLE_CUFFT="$TREADLE_NVRTC"
else
    set -- --real-gpu "$@"
    # Where there is no toolkit, PyTorch and CuPy bring NVRTC and cuFFT with them.
    packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$packages/nvidia/cu13/lib"
    nvidia-smi --query-gpu=name,driver_version --format=csv,noheader || true
fi
"$python" -c 'import treadle as ti; ti.init(arch=ti.cuda, enable_fallback=False)'
if "$python" -c 'import xdist' 2>/dev/null; then set -- -p xdist -n auto --maxprocesses 12 "$@"; fi

status=0
timeout -s INT -k 10 190 "$python" -m pytest -q -rfEs --tb=short --arch=cuda \
    --continue-on-collection-errors --ignore=tests/cuda/test_emulator.py "$@" || status=1
timeout -k 5 230 "$python" -m bench.gpu --seconds 220 || status=1
exit $status
