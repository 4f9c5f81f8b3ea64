# Each target sets up what it needs, in .venv/ and build/. It takes a C++20 compiler and Python 3.11 or newer.

PYTHON ?= python3
BUILD := build/dev
BIN := $(CURDIR)/.venv/bin
JOBS := $(shell nproc)
CPP_FILES = $(shell find bench examples include src python tests -name '*.cc' -o -name '*.h' -o -name '*.cuh')

export PATH := $(BIN):$(PATH)
export ORT_DISABLE_TELEMETRY := 1
WITH_MODULE := PYTHONPATH=$(BUILD)/python
CONDA_CREATE = $(firstword $(shell command -v micromamba) conda) create --yes --quiet --override-channels \
    --channel conda-forge --prefix $(CURDIR)/$@
FOR_EXAMPLES := ORTOLAN_PREFIX=$(CURDIR)/build/prefix OpenCV_ROOT=$(CURDIR)/build/opencv
EXPORTER := YOLO_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 build/exporters/bin/python

.PHONY: demo build prefix tarball dist test test-install test-cuda test-examples test-real race race-architectures race-variants docs lint format clean

demo: $(BUILD)/build.ninja
	$(BIN)/cmake --build --preset dev --parallel $(JOBS) --target ortolan_command
	$(BUILD)/ortolan run demo/digits.onnx demo/seven.png

build: $(BUILD)/build.ninja
	$(BIN)/cmake --build --preset dev --parallel $(JOBS)

test: build .venv/test.installed
	ORTOLAN_TEST_FOLDERS=$$(echo $(CURDIR)/.venv/lib/*/site-packages/onnx/backend/test/data) \
	    $(BIN)/ctest --preset dev --parallel $(JOBS)
	$(WITH_MODULE) $(BIN)/pytest -q

prefix: build
	$(BIN)/cmake --install $(BUILD) --prefix build/prefix > /dev/null

tarball: build
	$(BIN)/cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages
	mkdir -p dist && cp $(BUILD)/packages/*.tar.gz dist

dist: tarball
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

# The wheel is made from the last commit, by its git URL.
test-install: tarball .venv/test.installed
	rm -f dist/*.whl
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist git+file://$(CURDIR)
	$(BIN)/pytest -q tests/packages

# On the emulator; or with `make test-cuda CUDA_LIBRARIES=`, on a GPU.
CUDA_LIBRARIES := LD_LIBRARY_PATH=$(CURDIR)/$(BUILD)/cuda-emulator
ON_CUDA := $(addprefix tests/python/test_,standard.py windows.py data_movement.py rewrites.py)
test-cuda: build .venv/test.installed
	@test -e $(BUILD)/libortolan_cuda.so || echo "There is no CUDA toolkit with cuDNN, so the back end is not tested."
	test ! -e $(BUILD)/libortolan_cuda.so || { $(CUDA_LIBRARIES) $(WITH_MODULE) $(BIN)/pytest -q tests/cuda && \
	    $(CUDA_LIBRARIES) $(WITH_MODULE) ORTOLAN_TEST_DEVICE=cuda $(BIN)/pytest -q $(ON_CUDA); }

test-examples: prefix build/opencv .venv/test.installed .venv/examples.installed
	$(FOR_EXAMPLES) $(WITH_MODULE) $(BIN)/pytest -q tests/examples

# Published models with their real weights, against ONNX Runtime. Downloads them from Hugging Face.
test-real: build .venv/test.installed .venv/examples.installed build/exporters build/real/chat/model.onnx
	$(EXPORTER) tests/real/export.py build/real
	$(WITH_MODULE) $(BIN)/pytest -q tests/real

race: build .venv/race.installed build/zoo/exported
	$(WITH_MODULE) $(BIN)/python bench/race.py build/zoo $(ARGS)

race-architectures: build .venv/race.installed build/architectures/exported
	$(WITH_MODULE) $(BIN)/python bench/race.py build/architectures $(ARGS)

race-variants: build .venv/race.installed build/variants/exported
	$(WITH_MODULE) $(BIN)/python bench/race.py build/variants $(ARGS) --engines ortolan onnxruntime

docs: build
	ORTOLAN_WRITE_DOCS=1 $(BIN)/ctest --preset dev

lint: prefix build/opencv .venv/test.installed .venv/lint.installed
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python .ci/tidy.py $(BUILD)
	$(FOR_EXAMPLES) $(BIN)/cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=$(CURDIR)/build/prefix \
	    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON > /dev/null
	$(BIN)/python .ci/tidy.py build/examples

format: .venv/lint.installed
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff format .

clean:
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt .venv/pyvenv.cfg
	$(BIN)/pip install --quiet -r $<
	touch $@

$(BUILD)/build.ninja: CMakePresets.json .venv/build.installed
	$(BIN)/cmake --preset dev

build/exporters: requirements/exporters.txt
	$(CONDA_CREATE) --file $<

build/opencv:
	pkg-config --exists opencv4 && mkdir -p $@ || $(CONDA_CREATE) 'libopencv=4.9=headless*'

build/real/chat/model.onnx: examples/text_generation/export.py | build/exporters
	$(EXPORTER) $< $(@D)

build/variants/exported: bench/architectures.py

build/%/exported: bench/%.py bench/zoo.py | build/exporters
	$(EXPORTER) bench/$*.py $(@D)
	touch $@
