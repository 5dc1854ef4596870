# `make demo` and `make test` do all their own set-up.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

JOBS := $(shell nproc)
CPP_FOLDERS := $(sort $(shell find cpp -name '*.cc' -printf '%h\n'))
CPP_FILES := $(shell find cpp tests bench examples -name '*.cc' -o -name '*.[ch]')

# Packages are installed without bytecode, so Python must keep what it compiles at first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-arm test-s3 bench gpu wheel check-packages build lint format clean
.PHONY: compile-tests test-engine test-python sanitize samples test-thread test-address fuzzers fuzz

demo: $(VENV)/.demo build
	python examples/digits.py
	python examples/race.py
	fastread preview examples/augment.py:source -o build/augmented.png

# One build serves every step. It runs beside pip, which uses one core, and the linters take the time
# that the Python tests spend waiting.
test:
	@$(MAKE) --no-print-directory -j 2 $(VENV)/.test $(VENV)/.oracles compile-tests
	@$(MAKE) --no-print-directory -j 1 --old-file compile-tests test-engine
	@$(MAKE) --no-print-directory -j 2 --old-file build lint test-python

test-all: test
	@$(MAKE) --no-print-directory -j 1 test-arm sanitize fuzz ARGS="--seconds 60"

# Against a real S3 server, and with an old and a new libcurl.
test-s3: $(VENV)/.test build
	scripts/test-s3 $(ARGS)

# torchvision runs only beside the build of PyTorch that it was made for, so the two have a folder of
# their own. It takes 5.3 GB. To use a site-packages folder that has both, set this variable to it.
FASTREAD_BENCH_TORCHVISION ?= $(VENV)/torchvision

bench: $(VENV)/.bench build | $(FASTREAD_BENCH_TORCHVISION)
	python -m bench $(ARGS)

$(VENV)/torchvision: | $(VENV)/.bench
	rm -rf $@.partial
	pip install --quiet --no-compile --no-warn-conflicts --target $@.partial --group bench-torchvision
	mv $@.partial $@

gpu: $(VENV)/.test build
	scripts/gpu-check $(ARGS)

# For the Python that PYTHON names. It holds every library but those that all of Linux has.
wheel:
	PYTHON=$(PYTHON) scripts/build-wheel

check-packages: wheel
	PYTHON=$(PYTHON) scripts/check-packages

PIP_BUILD = --quiet --no-build-isolation -C build-dir=build/package -C install.strip=false \
	-C cmake.define.FASTREAD_ALL_FORMATS=ON -C cmake.define.FASTREAD_WERROR=$(WERROR)

# An editable install: Python changes take effect at once, and C++ changes after `make build`.
build: $(VENV)/.demo-tools
	pip install $(PIP_BUILD) --editable .

# It installs nothing, so it can run while pip does.
compile-tests: $(VENV)/.test-tools
	pip wheel $(PIP_BUILD) --no-deps --wheel-dir build/wheel -C cmake.define.FASTREAD_TESTS=ON .
	cmake --build build/package -j $(JOBS) --target engine_tests

# Warnings from a compiler that we have not met should not stand between a user and the demo.
WERROR := $(if $(filter demo bench gpu,$(MAKECMDGOALS)),OFF,ON)

lint: $(VENV)/.test build
	ruff check .
	ruff format --check .
	nice -n 19 mypy
	@echo clang-format; clang-format --dry-run --Werror $(CPP_FILES)
	@echo clang-tidy
	@printf '%s\n' $(CPP_FOLDERS) | nice -n 19 xargs -P $(JOBS) -n 1 scripts/tidy

format: $(VENV)/.test
	ruff check --fix-only .
	ruff format .
	@echo clang-format; clang-format -i $(CPP_FILES)

sanitize: test-thread test-address

# The sanitizers cannot start under the address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
CLANG = $(shell scripts/system-packages clang)
SAMPLES := $(abspath build/samples)
CONFIGURE_TESTS = cmake -S . -G Ninja --log-level=WARNING -DFASTREAD_TESTS=ON -DFASTREAD_WERROR=ON \
	-DCMAKE_CXX_FLAGS='-O1 -g1'
RUN_TESTS = seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I {} env GTEST_SHARD_INDEX={} \
	GTEST_TOTAL_SHARDS=$(JOBS) FASTREAD_SAMPLES=$(SAMPLES) timeout 600 $(FIXED_ADDRESSES)

samples: $(VENV)/.test build
	python tests/cpp/samples.py $(SAMPLES)

test-engine: compile-tests samples
	$(RUN_TESTS) build/package/tests/cpp/engine_tests --gtest_brief=1

test-thread: samples
	$(CONFIGURE_TESTS) -B build/thread -DFASTREAD_SANITIZE=thread
	cmake --build build/thread -j $(JOBS)
	$(RUN_TESTS) build/thread/tests/cpp/engine_tests --gtest_brief=1

# The C++ tests on an emulated 64-bit Arm CPU, whose batches must also equal this machine's.
SYSROOT := $(abspath build/arm/sysroot)
HASHES := build/arm/hashes
test-arm: $(SYSROOT)/.unpacked compile-tests samples
	scripts/system-packages arm
	$(CONFIGURE_TESTS) -B build/arm -DFASTREAD_ALL_FORMATS=ON -DCMAKE_BUILD_TYPE=Release \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT=$(SYSROOT) \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
		$(foreach kind,INCLUDE LIBRARY PACKAGE,-DCMAKE_FIND_ROOT_PATH_MODE_$(kind)=ONLY)
	cmake --build build/arm -j $(JOBS)
	rm -rf $(HASHES) && mkdir -p $(HASHES)/native $(HASHES)/arm
	$(RUN_TESTS) env FASTREAD_BATCH_HASHES=$(HASHES)/native build/package/tests/cpp/engine_tests \
		--gtest_brief=1 --gtest_filter='*OnOneThreadAndOnSixtyFour*'
	$(RUN_TESTS) env FASTREAD_BATCH_HASHES=$(HASHES)/arm qemu-aarch64 -L $(SYSROOT) -cpu neoverse-n1 \
		build/arm/tests/cpp/engine_tests --gtest_brief=1
	test -n "$$(ls $(HASHES)/arm)" && diff -r $(HASHES)/native $(HASHES)/arm

$(SYSROOT)/.unpacked: scripts/arm-sysroot scripts/system-packages
	scripts/arm-sysroot
	touch $@

fuzzers: $(VENV)/.fuzz-tools
	$(CONFIGURE_TESTS) -B build/address -DFASTREAD_SANITIZE=address,undefined -DFASTREAD_FUZZ=ON \
		-DCMAKE_CXX_COMPILER=$(CLANG)
	cmake --build build/address -j $(JOBS)

test-address: fuzzers samples
	$(RUN_TESTS) build/address/tests/cpp/engine_tests --gtest_brief=1
	$(FIXED_ADDRESSES) python tests/fuzz/run.py --runs 3000

fuzz: fuzzers samples
	$(FIXED_ADDRESSES) python tests/fuzz/run.py $(ARGS)

test-python: $(VENV)/.test $(VENV)/.oracles build
	pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

GROUPS := $(addprefix $(VENV)/.,demo test bench)

# What compiling needs. Any of these serves for the demo too.
$(GROUPS:=-tools) $(VENV)/.fuzz-tools: $(VENV)/.%-tools: pyproject.toml scripts/system-packages
	PYTHON=$(PYTHON) scripts/system-packages $*
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet 'pip>=25.1'
	$(VENV)/bin/pip install --quiet --no-compile --group build
	touch $@ $(VENV)/.demo-tools

$(GROUPS): $(VENV)/.%: pyproject.toml | $(VENV)/.%-tools
	@echo "Installing the $* group of pyproject.toml into $(VENV)"
	$(VENV)/bin/pip install --quiet --no-compile --group $*
	touch $@

# torchvision cannot be imported whole beside every build of PyTorch. So it is kept off Python's
# path, where Lightning and Transformers would find it. The two runs of pip take turns.
$(VENV)/.oracles: pyproject.toml | $(VENV)/.test
	rm -rf $(VENV)/oracles
	$(VENV)/bin/pip install --quiet --no-compile --no-deps --target $(VENV)/oracles --group oracles
	touch $@

clean:
	rm -rf build $(VENV)
