BUN_VERSION := 1.5.0

# Downloads and compiled objects are shared by every checkout, and keyed by version or content.
export PLANK_BUILD_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plank-ts-build

BUN_FOLDER := $(PLANK_BUILD_CACHE)/bun-$(BUN_VERSION)
BUN := $(BUN_FOLDER)/bun
TOOL := $(BUN) --bun run --silent
INSTALLED := node_modules/.installed

# Folders are listed too, so that removing a file counts as a change.
SOURCES := $(shell find src native ! -name '*[ :~]*' ! -name '.?*') build.ts tsconfig.json

# The targets share node_modules and dist, and their tools use every core already.
.NOTPARALLEL:
.PHONY: run build dist install model test check format bench conformance eval clean

run: build
	@dist/plank $(ARGS)

build: dist/plank
	@:

dist/plank: $(SOURCES) $(INSTALLED) | $(BUN)
	@$(BUN) build.ts >&2

# REPOSITORY is where the release will be published, as in: make dist REPOSITORY=https://github.com/OWNER/REPO
dist: $(INSTALLED)
	@$(BUN) native/release/dist.ts

# Into PREFIX, which is ~/.local unless given, under DESTDIR if that is given.
install: build
	@$(BUN) native/release/install.ts

model: $(INSTALLED)
	@$(BUN) test/models/fetch.ts

# Narrow a run with TESTS, as in: make test TESTS=test/engine
test: check build model
	@$(BUN) native/toolchain/run-tests.ts --parallel=2 --timeout 120000 $(TESTS)

check: $(INSTALLED)
	@$(TOOL) oxfmt --check
	@$(TOOL) oxlint --type-aware --deny-warnings
	@$(TOOL) tsc

format: $(INSTALLED)
	@$(TOOL) oxfmt

# Narrow a run with BENCH, as in: make bench BENCH=engine
bench: build model
	@$(BUN) --preload ./test/support/preload.ts test/bench/run.ts $(BENCH)

# The MCP conformance suite's client scenarios, or those in SCENARIOS. It is installed into the build cache.
conformance: build
	@$(BUN) test/conformance/run.ts $(SCENARIOS)

# MODEL names a GGUF. docs/performance.md has the other variables.
eval: build
	@$(BUN) --preload ./test/support/preload.ts test/eval/run.ts

clean:
	rm -rf dist node_modules

$(INSTALLED): package.json bun.lock | $(BUN)
	@$(BUN) install --frozen-lockfile --ignore-scripts >&2
	@touch $@

$(BUN):
	@sh native/toolchain/get-bun.sh $(BUN_VERSION) "$(BUN_FOLDER)" >&2
