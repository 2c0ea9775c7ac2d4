# Every target sets up what it needs: the first run creates the environment in $(ENV) from environment.yml.
ENV ?= $(CURDIR)/.env
BUILD ?= build
DIST ?= dist
BUILD_TYPE ?= Release
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))

export PATH := $(ENV)/bin:$(PATH)
export BIOPSY_PYTHON ?= $(ENV)/bin/python
# MindSpore takes 2.7 GB and brings its own protobuf, so the tests give it an environment of its own.
MINDSPORE_VERSION := 2.10.0
MINDSPORE_READY := $(ENV)/mindspore/.ready-$(MINDSPORE_VERSION)
export BIOPSY_MINDSPORE_PYTHON ?= $(ENV)/mindspore/bin/python
# Lets several checkouts share compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

CPP_FILES = $(shell find include src tests examples -name '*.cpp' -o -name '*.h')

.PHONY: build test lint format demo wheel bundle bench configure clean

build: configure
	cmake --build $(BUILD)

test: build $(MINDSPORE_READY)
	cmake --build $(BUILD) --target unit_tests
	$(BUILD)/unit_tests --gtest_brief=1
	BIOPSY=$(abspath $(BUILD))/biopsy python -m pytest -n auto

lint: configure
	cmake --build $(BUILD) --target generated/mindir.pb.h
	clang-format --dry-run --Werror $(CPP_FILES)
	ruff format --check .
	ruff check .
	mypy
	run-clang-tidy -p $(BUILD) -quiet -hide-progress -extra-arg=-isystem$(ENV)/include '^$(CURDIR)/(src|tests|examples)/'

format: $(ENV)/.ready
	clang-format -i $(CPP_FILES)
	ruff format .

demo: build
	python examples/demo.py $(BUILD)/biopsy $(BUILD)/demo

wheel: $(ENV)/.ready
	python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir $(DIST) .

# The executable with its libraries, for the wheel.
bundle: build
	cmake --install $(BUILD) --component executable --strip --prefix $(PREFIX) > /dev/null

bench: build $(ENV)/peers/.ready
	PATH=$(abspath $(BUILD)):$$PATH PYTHONPATH=examples python bench/run.py $(BUILD)/bench $(ENV)/peers/bin/polygraphy $(ROWS)

$(ENV)/peers/.ready: bench/peers.txt $(ENV)/.ready
	python -m venv --clear $(ENV)/peers
	$(ENV)/peers/bin/pip install --quiet --requirement $<
	touch $@

configure: $(ENV)/.ready
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=$(BUILD_TYPE) -DCMAKE_PREFIX_PATH=$(ENV) \
	  -DCMAKE_C_COMPILER=$(ENV)/bin/gcc -DCMAKE_CXX_COMPILER=$(ENV)/bin/g++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_COMPILE_WARNING_AS_ERROR=$(if $(CI),ON,OFF)

$(ENV)/.ready: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba (https://mamba.readthedocs.io), mamba or conda first."; exit 1; }
	if ! cmp -s environment.yml $@; then rm -rf $(ENV) && $(CONDA) env create --yes --quiet --prefix $(ENV) --file environment.yml; fi
	cp environment.yml $@

$(MINDSPORE_READY): $(ENV)/.ready
	$(ENV)/bin/python -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet mindspore==$(MINDSPORE_VERSION)
	touch $@

clean:
	rm -rf $(BUILD)
