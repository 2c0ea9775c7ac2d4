# Every target sets up what it needs: the first run creates the environment in $(ENV) from environment.yml.
ENV ?= $(CURDIR)/.env
BUILD ?= build
DIST ?= dist
BUILD_TYPE ?= Release
# ON compiles each folder as one file: faster from nothing, slower after an edit.
UNITY ?= $(if $(CI),ON,OFF)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))

export PATH := $(ENV)/bin:$(PATH)
export BIOPSY_PYTHON ?= $(ENV)/bin/python
# MindSpore takes 2.7 GB and brings its own protobuf, so the tests give it an environment of its own.
MINDSPORE_VERSION := 2.10.0
MINDSPORE_READY := $(ENV)/mindspore/.ready-$(MINDSPORE_VERSION)
export BIOPSY_MINDSPORE_PYTHON ?= $(ENV)/mindspore/bin/python
# So does PyTorch.
TORCH_VERSION := 2.13
TORCH_READY := $(ENV)/torch/.ready-$(TORCH_VERSION)
export BIOPSY_TORCH_PYTHON ?= $(ENV)/torch/bin/python
# Those that bench/bugs and its tests need beside the environment's own.
ONNXRUNTIME_RELEASES := 1.20.1 1.24.2 1.28.0 1.29.0 1.32.0
# OpenVINO, OpenCV and a plugin provider for onnxruntime.
RUNTIMES_READY := $(ENV)/runtimes/.ready
# Lets several checkouts share compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
# Without this, ccache passes over whatever uses a precompiled header.
export CCACHE_SLOPPINESS := pch_defines,time_macros

CMAKE := cmake -S . -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_CXX_COMPILER_LAUNCHER=ccache

SANITIZED := $(BUILD)/sanitized
SECONDS_EACH ?= 300
# The libraries are built without sanitisers. The two NDEBUGs keep Abseil's and protobuf's headers to the same layouts.
SANITIZER_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
  -D_GLIBCXX_ASSERTIONS -DNDEBUG -DNDEBUG_SANITIZER

# tests/released is stored data, which has to stay as its release wrote it.
CPP_FILES = $(filter-out tests/released/%,$(shell find include src tests examples bench -name '*.cpp' -o -name '*.h'))

.PHONY: build check test test-all test-gpu sanitize fuzz sanitized lint format results demo wheel sdist bundle bench bugs bugs-healthy reach corpus-tools conversions conversions-published exports configure clean

build: configure
	cmake --build $(BUILD)

# The quick loop: the unit tests, and each command once.
check: build
	cmake --build $(BUILD) --target unit_tests
	$(BUILD)/unit_tests --gtest_brief=1
	BIOPSY=$(abspath $(BUILD))/biopsy python -m pytest -n auto tests/test_smoke.py

test: build $(MINDSPORE_READY) $(TORCH_READY) $(ENV)/onnxruntime-1.24.2/.ready $(RUNTIMES_READY) \
  $(ENV)/onnxruntime-gpu/.ready $(ENV)/onnxruntime-openvino/.ready $(ENV)/webgpu/.ready $(ENV)/opencv-4/.ready \
  $(ENV)/tools-onnx/.ready $(ENV)/tools-tract/.ready
	cmake --build $(BUILD) --target unit_tests
	$(BUILD)/unit_tests --gtest_brief=1
	BIOPSY=$(abspath $(BUILD))/biopsy python -m pytest -n auto -m 'not slow and not gpu'

# With what takes too long for CI.
test-all: test sanitize $(ENV)/onnxruntime-1.32.0/.ready $(ENV)/torch/transformers/.ready \
  $(patsubst tests/converters/%.txt,$(ENV)/tools-%/.ready,$(wildcard tests/converters/*.txt))
	BIOPSY=$(abspath $(BUILD))/biopsy python -m pytest -n auto -m slow

# On an NVIDIA GPU. GPU_PYTHON needs torch, onnxruntime-gpu and onnx; ONLY=torch or ONLY=onnxruntime narrows it.
GPU_PYTHON ?= $(error Name a Python that has the GPU's runtimes: make test-gpu GPU_PYTHON=PATH)
test-gpu: build
	BIOPSY=$(abspath $(BUILD))/biopsy BIOPSY_GPU_PYTHON=$(GPU_PYTHON) python -m pytest -m gpu -k '$(ONLY)' tests/test_gpu.py

# The unit tests, and each fuzzer on its seeds, under ASan and UBSan.
sanitize: sanitized $(MINDSPORE_READY) $(TORCH_READY)
	$(SANITIZED)/unit_tests --gtest_brief=1
	PYTHONPATH=tests:examples:python python tests/fuzz/run.py $(SANITIZED) 0

fuzz: sanitized $(MINDSPORE_READY) $(TORCH_READY)
	PYTHONPATH=tests:examples:python python tests/fuzz/run.py $(SANITIZED) $(SECONDS_EACH) $(READERS)

sanitized: $(ENV)/.ready
	$(CMAKE) -B $(SANITIZED) -DCMAKE_BUILD_TYPE=None -DCMAKE_C_COMPILER=$(ENV)/bin/clang-22 \
	  -DCMAKE_CXX_COMPILER=$(ENV)/bin/clang++-22 -DCMAKE_CXX_FLAGS='$(SANITIZER_FLAGS)' -DCMAKE_UNITY_BUILD=ON
	cmake --build $(SANITIZED) --target unit_tests fuzz

# clang-tidy cannot read GCC's precompiled header.
lint: $(ENV)/.ready
	$(CMAKE) -B $(BUILD)/lint -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=$(ENV)/bin/gcc \
	  -DCMAKE_CXX_COMPILER=$(ENV)/bin/g++ -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DCMAKE_UNITY_BUILD=ON
	cmake --build $(BUILD)/lint --target generated/mindir.pb.h
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check .
	ruff check .
	mypy
	run-clang-tidy -p $(BUILD)/lint -quiet -hide-progress -extra-arg=-isystem$(ENV)/include \
	  '^$(CURDIR)/(src|tests|examples|bench)/|/Unity/'

format: $(ENV)/.ready
	clang-format -i $(CPP_FILES)
	ruff format .

# After a change to a `record_of`.
results: build
	$(BUILD)/biopsy --python-results > python/biopsy/results.py

demo: build
	python examples/demo.py $(BUILD)/biopsy $(BUILD)/demo

wheel: $(ENV)/.ready
	python -m pip wheel --quiet --no-deps --wheel-dir $(DIST) .

sdist: $(ENV)/packaging/.ready
	$(ENV)/packaging/bin/python -m build --sdist --outdir $(DIST) .

$(ENV)/packaging/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet build
	touch $@

# The executable with its libraries, for the wheel.
bundle: build
	cmake --install $(BUILD) --component executable --strip --prefix $(PREFIX) > /dev/null

bench: build $(patsubst %,$(ENV)/%/.ready,peers converters torch/transformers)
	cmake --build $(BUILD) --target library_call
	PATH=$(abspath $(BUILD)):$$PATH PYTHONPATH=$(CURDIR)/examples:$(CURDIR)/bench:python ORT_DISABLE_TELEMETRY=1 \
	  python bench/run.py $(BUILD)/bench $(ENV)/peers/bin/polygraphy $(ROWS)

$(ENV)/peers/.ready: bench/peers.txt $(ENV)/.ready
	python -m venv --clear $(ENV)/peers
	$(ENV)/peers/bin/pip install --quiet --requirement $<
	touch $@

# Real bugs of the runtimes. CASES="NAME ..." narrows it, and BIOPSY=PATH tries another executable.
bugs: $(if $(BIOPSY),,build) $(TORCH_READY) $(ONNXRUNTIME_RELEASES:%=$(ENV)/onnxruntime-%/.ready) $(RUNTIMES_READY) \
  $(patsubst %,$(ENV)/%/.ready,openvino-2026.4.1 tools-onnx tools-onnx2tf tools-edge)
	PYTHONPATH=bench:examples python -m bugs $(or $(BIOPSY),$(BUILD)/biopsy) $(CASES) --folder $(BUILD)/bugs

# The networks that hold those bugs, without them. MODELS="MODEL[=INPUTS] ..." adds other models that work.
bugs-healthy: $(if $(BIOPSY),,build) $(TORCH_READY)
	PYTHONPATH=bench:examples python -m bugs.healthy $(or $(BIOPSY),$(BUILD)/biopsy) $(MODELS) --folder $(BUILD)/healthy

# How much of the corpus that BIOPSY_CORPUS names has a witness.
reach: build
	PYTHONPATH=bench:examples:tests python -m bugs.reach $(BUILD)/biopsy

# The corpus through every converter, and every runner that converts. TOOLS="NAME ..." narrows it.
corpus-tools: build $(patsubst %,$(ENV)/tools-%/.ready,onnx onnx2tf edge tract tvm)
	PYTHONPATH=bench:examples:tests python -m bugs.corpus_tools $(BUILD)/biopsy $(TOOLS) --folder $(BUILD)/corpus-tools

# Converted models with known fragile layers. CASES="NAME ..." narrows it.
conversions: $(if $(BIOPSY),,build) $(ENV)/converters/.ready
	PYTHONPATH=bench:examples $(ENV)/converters/bin/python -m conversions $(or $(BIOPSY),$(BUILD)/biopsy) $(CASES) \
	  --folder $(BUILD)/conversions

# MiniLM and distilgpt2, which it downloads.
conversions-published: $(if $(BIOPSY),,build) $(ENV)/converters/.ready
	PYTHONPATH=bench:examples $(ENV)/converters/bin/python -m conversions.published $(or $(BIOPSY),$(BUILD)/biopsy) \
	  $(CASES) --folder $(BUILD)/published

# Faults planted in real exports, which it downloads. OPTIONS="--peers 14" also runs the converters' own checks.
exports: $(if $(BIOPSY),,build) $(patsubst %,$(ENV)/%/.ready,converters torch/transformers tools-onnx2tf)
	PYTHONPATH=bench:examples $(ENV)/converters/bin/python -m exports $(or $(BIOPSY),$(BUILD)/biopsy) $(OPTIONS) \
	  --folder $(BUILD)/exports

# The quantiser for TFLite would replace the environment's LiteRT with an older one.
$(ENV)/converters/.ready: bench/conversions/requirements.txt $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	$(@D)/bin/pip install --quiet --no-deps ai-edge-quantizer==0.10.0
	touch $@

# Without their dependencies, which would replace the environment's NumPy.
$(RUNTIMES_READY): tests/runtimes.txt $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

# For the test that a provider which cannot start is refused.
$(ENV)/onnxruntime-gpu/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile onnxruntime-gpu==1.26.0
	touch $@

# A second provider that runs on any x86-64 processor.
$(ENV)/onnxruntime-openvino/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --no-compile onnxruntime-openvino==1.24.1
	touch $@

# A real second device on any machine: WebGPU on Mesa's software Vulkan driver. `python` starts it with that.
$(ENV)/webgpu/.ready: $(ENV)/.ready
	rm -rf $(@D)
	$(CONDA) create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge mesa-lavapipe libvulkan-loader
	$(ENV)/bin/python -m venv $(@D)/venv
	$(@D)/venv/bin/pip install --quiet --no-compile onnxruntime-webgpu==1.27.0 onnx==1.22.0
	printf '#!/bin/sh\nLD_LIBRARY_PATH=%s VK_DRIVER_FILES=%s exec %s "$$@"\n' \
	  $(@D)/lib $(@D)/share/vulkan/icd.d/lvp_icd.*.json $(@D)/venv/bin/python > $(@D)/python
	chmod +x $(@D)/python
	touch $@

$(ENV)/opencv-4/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps 'opencv-python-headless==4.14.*'
	touch $@

# Converters, and runners with a conversion inside. Without their dependencies, which the files list as far as needed.
TOOLS_BASE = $(ENV)
$(ENV)/tools-executorch/.ready $(ENV)/tools-litert-torch/.ready: TOOLS_BASE = $(ENV)/torch
$(ENV)/tools-executorch/.ready $(ENV)/tools-litert-torch/.ready: $(TORCH_READY)
$(ENV)/tools-%/.ready: tests/converters/%.txt $(ENV)/.ready
	$(TOOLS_BASE)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

$(ENV)/tools-onnx2tf/.ready: tests/converters/onnx2tf.txt $(ENV)/.ready
	rm -rf $(@D)
	$(CONDA) create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge python=3.12 pip
	$(@D)/bin/python -m pip install --quiet --no-deps --requirement $<
	touch $@

$(ENV)/openvino-%/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps openvino==$*
	touch $@

$(ENV)/onnxruntime-%/.ready: $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet onnxruntime==$* onnx==1.22.0
	touch $@

configure: $(ENV)/.ready
	$(CMAKE) -B $(BUILD) -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) -DCMAKE_C_COMPILER=$(ENV)/bin/gcc -DCMAKE_CXX_COMPILER=$(ENV)/bin/g++ \
	  -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_COMPILE_WARNING_AS_ERROR=$(if $(CI),ON,OFF) \
	  -DCMAKE_UNITY_BUILD=$(UNITY)

$(ENV)/.ready: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba (https://mamba.readthedocs.io), mamba or conda first."; exit 1; }
	if ! cmp -s environment.yml $@; then rm -rf $(ENV) && $(CONDA) env create --yes --quiet --prefix $(ENV) --file environment.yml; fi
	cp environment.yml $@

$(MINDSPORE_READY): $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet mindspore==$(MINDSPORE_VERSION)
	touch $@

$(TORCH_READY): $(ENV)/.ready
	rm -rf $(@D)
	$(CONDA) create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge \
	  python=3.11 pip numpy pytorch-cpu=$(TORCH_VERSION) onnx=1.22 'onnxruntime=1.26.0=*cpu*'
	$(@D)/bin/python -m pip install --quiet onnxscript==0.7.2
	touch $@

$(ENV)/torch/transformers/.ready: $(TORCH_READY)
	$(ENV)/torch/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet transformers
	touch $@

clean:
	rm -rf $(BUILD)
