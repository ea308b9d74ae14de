# The front door. `make demo` and `make test` do all their own set-up.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
C_FILES = $(wildcard include/*.h src/*/*.[ch] python/*/*.[ch] tests/c/*.[ch] tests/fuzz/*.[ch] examples/*.c bench/*/*.c)
SOURCES := $(wildcard include/* src/*/*.* python/ext/* python/raster/* python/treadle/*.* python/treadle/*/*.py python/treadle/*/*.wgsl python/treadle/*/*/*.py cmake/*) CMakeLists.txt pyproject.toml
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: fuzz random-kernels test-pystencils
.PHONY: demo test test-all test-python test-cuda test-webgpu test-c test-threads test-installs test-jax lint format bench gpu-check wheel library clean llvm mpi cross-tools
.PHONY: vulkan chromium xvfb

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: test-python test-cuda test-c test-threads

# Nearly all the time goes on compiling kernels, so two folders run side by side.
TEST_FOLDERS := $(addprefix tests/,fronts cpu process language schedule)
# $(1) chooses the tests by their marks. A folder may have none, for which pytest's status is 5.
pytest_each = xargs -P 2 -n 1 sh -c '$(BIN)/python -m pytest -q -m "$(1)" "$$@" || [ $$? = 5 ]' sh

test-python: $(VENV)/installed | mpi
	echo tests/cuda tests/webgpu $(TEST_FOLDERS) | $(call pytest_each,not slow)

# The same tests on the CUDA emulator. Those in tests/cuda use it in any case.
test-cuda: $(VENV)/installed
	echo $(TEST_FOLDERS) | $(call pytest_each,not slow) -rs --arch=cuda

# The tests marked `slow`, which `make test` leaves out. Large downloads go into a folder of their own.
test-all: test-pystencils $(VENV)/installed build/large/installed | vulkan chromium xvfb
	PYTHONPATH=build/large $(BIN)/python -c 'import taichi, torch'
	echo tests/webgpu tests/cuda $(TEST_FOLDERS) | PYTHONPATH=build/large $(call pytest_each,slow) -rs
	$(call on_webgpu,$(WEBGPU_SAMPLE))

# The usual tests on WebGPU. lavapipe is slow to compile, so `make test-all` runs only a sample.
WEBGPU_SAMPLE := $(patsubst %,tests/language/test_%.py,derivatives control_flow print random run_time_errors simt)
on_webgpu = echo $(1) | PYTHONPATH=build/large $(call pytest_each,not slow) -rs --arch=webgpu

test-webgpu: $(VENV)/installed build/large/installed | vulkan mpi
	$(call on_webgpu,$(TEST_FOLDERS))

# pystencils 2.1 needs a later Python than treadle does, and so a second build, which is not optimised.
NEWER := build/python3.12

test-pystencils: $(NEWER)/installed
	$(NEWER)/bin/python -m pytest -q tests/fronts/test_pystencils.py tests/fronts/test_lbmpy.py -k 'not usual_compiler'

$(NEWER)/tools: tests/installs/requirements-pystencils.txt
	@command -v micromamba > /dev/null || { echo "Python 3.12 comes from conda-forge. Install micromamba."; exit 1; }
	micromamba create -q -y -p $(abspath $(NEWER)) -c conda-forge python=3.12 pip
	$(NEWER)/bin/pip install -q -r $<
	@touch $@

$(NEWER)/installed: $(NEWER)/tools $(VENV)/tools $(SOURCES) | llvm
	$(NEWER)/bin/pip install -q --no-build-isolation . -C build-dir=$(NEWER)/build \
		-C cmake.build-type=None -C cmake.define.TREADLE_STATIC_LLVM=OFF
	@touch $@

# $(1) is the build folder, and $(2) the sanitizers.
define sanitized
	cmake -S . -B $(1) -G Ninja -DTREADLE_TESTS=ON -DTREADLE_STATIC_LLVM=OFF \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DTREADLE_SANITIZE=$(2) > /dev/null
	cmake --build $(1)
endef

test-c: $(VENV)/tools | llvm
	$(call sanitized,build/address,address$(comma)undefined)
	ctest --test-dir build/address --output-on-failure

# ThreadSanitizer cannot place its memory when addresses are fully randomised.
test-threads: $(VENV)/installed | llvm
	$(call sanitized,build/thread,thread)
	setarch -R ctest --test-dir build/thread --output-on-failure -R threads
	$(BIN)/python -m pytest tests/process/test_sparse_threads.py

# The long runs. Each goes on from what it left in build; see CONTRIBUTING.md.
FUZZ_SECONDS ?= 900
SEEDS ?= 1000 21000

fuzz: export CC = clang
fuzz: $(VENV)/tools | llvm
	$(call sanitized,build/fuzz,fuzzer-no-link$(comma)address$(comma)undefined)
	sh tests/fuzz/run.sh build/fuzz $(FUZZ_SECONDS)

random-kernels: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python -m random_kernels.campaign $(SEEDS) build/random-kernels.log

lint: $(VENV)/installed $(VENV)/linters
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/mypy --config-file= --ignore-missing-imports --disallow-untyped-defs bench
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P 0$(shell nproc) -n 8 sh -c \
		'$(BIN)/clang-tidy --quiet "$$@" -- $(TIDY_FLAGS)' sh

TIDY_FLAGS = -std=c11 -D_GNU_SOURCE -Iinclude -Isrc -Ibuild/python/generated \
	-isystem $(shell $$(sh cmake/find-llvm.sh) --includedir) \
	$(shell $(BIN)/python -c "import numpy, sysconfig; print('-isystem', numpy.get_include(), '-isystem', sysconfig.get_path('include'))")

format: $(VENV)/linters
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

bench: $(VENV)/installed | mpi vulkan xvfb
	$(BIN)/pip install -q -r bench/requirements.txt
	$(BIN)/python -m bench.latency.run
	$(BIN)/python -m bench.latency.compile_growth
	$(BIN)/python -m bench.whole.run --json build/whole.json
	$(BIN)/python -m bench.whole.publish build/whole.json
	$(BIN)/python -m bench.gradients.run --publish
	$(BIN)/python -m bench.sparse.run --publish
	$(BIN)/python -m bench.single.run --groups '*' --json build/speed.json
	$(BIN)/python -m bench.single.publish build/speed.json
	$(BIN)/python -m bench.single.routes
	$(BIN)/python -m bench.latency.host
	$(BIN)/python -m bench.programs.run
	$(BIN)/python -m bench.latency.jax_calls
	$(BIN)/python -m bench.latency.torch_calls
	$(BIN)/python -m bench.fft.spectrum
	$(BIN)/python -m bench.libraries.sort
	xvfb-run -a -s "-screen 0 1280x1024x24" $(BIN)/python -m bench.pictures.run --publish
	sh tests/local-mpiexec.sh -n 2 $(BIN)/python -m bench.mpi.exchange
	$(BIN)/python -m bench.stencil.run
	$(BIN)/python -m bench.lattice.run --publish
	$(BIN)/python -m bench.brain.operators
	$(PYTHON) -m venv build/brian
	build/brian/bin/pip install -q -r bench/requirements-brian.txt
	$(BIN)/python -m bench.brain.network --brian build/brian/bin/python
	$(BIN)/python -m bench.brain.microcircuit --brian build/brian/bin/python --publish
	$(BIN)/python -m bench.brain.behind_brainpy --publish
	$(BIN)/python -m bench.brain.behind_operators --publish
	$(BIN)/python -m bench.schedule.run

# For a machine with a GPU, which may be offline and have no LLVM. See docs/gpu.md.
gpu-check:
	sh tests/gpu-check.sh $(PYTHON) $(GPU_CHECK)

# auditwheel adds the libraries that LLVM needs and that a user's machine may lack.
wheel: $(VENV)/packagers | llvm
	rm -rf build/wheel
	$(BIN)/python -m build -qq --outdir build/wheel
	$(BIN)/auditwheel repair --wheel-dir build/wheel/repaired build/wheel/*.whl
	$(BIN)/python tests/installs/licences.py build/wheel/repaired/*.whl
	mkdir -p dist
	cp build/wheel/*.tar.gz build/wheel/repaired/*.whl dist

# These install the last commit afresh, and download much. See docs/install.md.
CHECKS := wheel peers sdist git cmake types oldest_jax newest_jax neon

test-installs: $(VENV)/packagers | llvm cross-tools
	sh tests/installs/check.sh $(BIN)/python $(CHECKS)

test-jax: $(VENV)/packagers | llvm
	sh tests/installs/check.sh $(BIN)/python oldest_jax newest_jax

# libtreadle, its header and the command; then `cmake --install build/library`.
library: $(VENV)/tools | llvm
	cmake -S . -B build/library -G Ninja
	cmake --build build/library

clean:
	rm -rf build dist $(VENV)

comma := ,
LLVM_PACKAGES := llvm-dev libzstd-dev zlib1g-dev

llvm:
	@sh cmake/find-llvm.sh > /dev/null || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y $(LLVM_PACKAGES); } || \
	{ echo "treadle needs LLVM 14 or later. Run: sudo apt-get install $(LLVM_PACKAGES)"; exit 1; }

MPI_PACKAGES := openmpi-bin

mpi:
	@command -v mpiexec > /dev/null || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y --no-install-recommends $(MPI_PACKAGES); } || \
	{ echo "The tests of treadle.mpi need MPI. Run: sudo apt-get install $(MPI_PACKAGES)"; exit 1; }

VULKAN_PACKAGES := mesa-vulkan-drivers libvulkan1

# Its driver for the CPU, lavapipe, stands in for a GPU.
vulkan:
	@ls /usr/share/vulkan/icd.d/lvp_icd*.json > /dev/null 2>&1 || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y --no-install-recommends $(VULKAN_PACKAGES); } || \
	{ echo "The tests of WebGPU need a Vulkan driver. Run: sudo apt-get install $(VULKAN_PACKAGES)"; exit 1; }

chromium:
	@command -v chromium > /dev/null || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y --no-install-recommends chromium; } || \
	{ echo "The tests of exports for a browser need one. Run: sudo apt-get install chromium"; exit 1; }

X_PACKAGES := xvfb xauth xdotool libxcursor1 libxi6 libxinerama1 libxrandr2

xvfb:
	@which Xvfb xauth xdotool > /dev/null || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y --no-install-recommends $(X_PACKAGES); } || \
	{ echo "The tests of windows need a display. Run: sudo apt-get install $(X_PACKAGES)"; exit 1; }

CROSS_PACKAGES := g++-aarch64-linux-gnu qemu-user pkg-config

cross-tools:
	@which aarch64-linux-gnu-g++ qemu-aarch64 pkg-config > /dev/null || \
	{ [ "$$(id -u)" = 0 ] && apt-get update -q && apt-get install -y --no-install-recommends $(CROSS_PACKAGES); } || \
	{ echo "The checks of installs need more. Run: sudo apt-get install $(CROSS_PACKAGES)"; exit 1; }

$(VENV)/tools: requirements-test.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -r $<
	@touch $@

$(VENV)/linters: requirements-lint.txt $(VENV)/tools
	$(BIN)/pip install -q -r $<
	@touch $@

$(VENV)/packagers: tests/installs/requirements.txt $(VENV)/tools
	$(BIN)/pip install -q -r $<
	@touch $@

build/large/installed: requirements-large.txt $(VENV)/tools
	rm -rf $(@D)
	$(BIN)/pip install -q --no-compile --target $(@D) -r $<
	@touch $@

$(VENV)/installed: $(VENV)/tools $(SOURCES) | llvm
	$(BIN)/pip install -q --no-build-isolation --config-settings=build-dir=build/python .
	@touch $@
