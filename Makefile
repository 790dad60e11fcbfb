BUN_VERSION := 1.5.0

# Downloads and compiled objects are shared by every checkout, and keyed by version or content.
export PLANK_BUILD_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/plank-ts-build

BUN_FOLDER := $(PLANK_BUILD_CACHE)/bun-$(BUN_VERSION)
BUN := $(BUN_FOLDER)/bun
TOOL := $(BUN) --bun run --silent
INSTALLED := node_modules/.installed

.PHONY: run build dist model test check format bench clean

run: build
	@dist/plank $(ARGS)

build: $(INSTALLED)
	@$(BUN) build.ts

dist: $(INSTALLED)
	@$(BUN) native/release/dist.ts

model: $(INSTALLED)
	@$(BUN) test/models/fetch.ts

# Narrow a run with TESTS, as in: make test TESTS=test/engine
test: check build
	@$(BUN) test --timeout 120000 $(TESTS)

check: $(INSTALLED)
	@$(TOOL) oxfmt --check
	@$(TOOL) oxlint --type-aware --deny-warnings
	@$(TOOL) tsc

format: $(INSTALLED)
	@$(TOOL) oxfmt

# Narrow a run with BENCH, as in: make bench BENCH=engine
bench: build model
	@$(BUN) test/bench/run.ts $(BENCH)

clean:
	rm -rf dist node_modules

$(INSTALLED): package.json bun.lock | $(BUN)
	@$(BUN) install --frozen-lockfile --ignore-scripts >&2
	@touch $@

$(BUN):
	@sh native/toolchain/get-bun.sh $(BUN_VERSION) "$(BUN_FOLDER)" >&2
