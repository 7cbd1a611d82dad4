PREFIX ?= $(HOME)/.local
# Some shells leave the tilde of PREFIX=~/.local as it is.
override PREFIX := $(if $(filter ~/%,$(PREFIX)),$(HOME)/$(PREFIX:~/%=%),$(PREFIX))
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)
BUILT := $(TARGET)/release
SHARE := $(DESTDIR)$(PREFIX)/share
BIN := $(DESTDIR)$(PREFIX)/bin
PYTHON ?= python3
EXE := $(if $(filter Windows_NT,$(OS)),.exe)
TOOLS := $(basename $(notdir $(wildcard src/bin/*.rs)))

.PHONY: build demo test lint corpus faults man picture install uninstall dist

build:
	$(CARGO) build --release --locked

demo:
	$(CARGO) build --locked
	@PATH="$(abspath $(TARGET))/debug:$$PATH" sh demo/main.sh

test:
	$(CARGO) test --locked

lint:
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings

# Injects a fault at every system call of every writing command, and counts them.
faults: build
	PYR_FAULTS=all PYR_TEST_BIN="$(abspath $(BUILT))" \
		$(CARGO) test --locked --test cli faults:: -- --show-output >$(TARGET)/faults.log \
		|| { cat $(TARGET)/faults.log; false; }
	@awk '$$1 == "faults" { n++; tried += $$2; survived += $$3 } \
		END { print n " commands: " tried " faults tried, " survived " survived" }' $(TARGET)/faults.log

# Prints the tables of docs/performance.md. Needs Linux, Python 3.11, cc, sqlite3 and GNU parallel.
.PHONY: bench
bench: install-for-bench
	@python3 bench/main.py $(BENCH_BIN)

# A file that the linker has just written starts more slowly than an installed copy.
BENCH_BIN := $(TARGET)/installed/bin
.PHONY: install-for-bench
install-for-bench:
	$(MAKE) install DESTDIR="$(TARGET)/installed" PREFIX= >&2

# Reads real plans against their labels and drives each to done: make corpus CORPUS=DIR
corpus:
	CORPUS="$(abspath $(or $(CORPUS),$(error specify the directory: make corpus CORPUS=DIR)))" \
		$(CARGO) test --locked --test corpus --test cli -- --ignored --nocapture corpus_plans_match_labels corpus::

# Installs five agent CLIs, and runs them against a scripted model: see tests/hosts/run.sh
.PHONY: test-hosts
test-hosts:
	$(CARGO) build --locked
	tests/hosts/run.sh $(TARGET)/debug

# Installs real projects, and runs a scripted agent in each: see tests/repositories/run.sh
.PHONY: test-repositories
test-repositories:
	$(CARGO) build --locked
	tests/repositories/run.sh $(TARGET)/debug

# Times the start of a worker in a new and in a reused worktree: see docs/performance.md
.PHONY: bench-worktrees
bench-worktrees: install-for-bench
	@python3 bench/worktrees.py $(BENCH_BIN)

# Runs task graphs with sleeping agents, beside ralph-tui: see docs/performance.md
# Needs Linux, npm, unshare, and root or user namespaces.
.PHONY: bench-schedule
bench-schedule: install-for-bench
	npm install --silent --prefix $(TARGET)/ralph-tui ralph-tui@0.11.0 bun@1.5.0
	@unshare --net --map-root-user python3 bench/schedule.py $(BENCH_BIN) $(TARGET)/ralph-tui

# Runs jobs on a Slurm cluster of two nodes that it starts, as root: see tests/cluster/run.sh
.PHONY: test-cluster
test-cluster:
	$(CARGO) build --locked
	tests/cluster/run.sh $(TARGET)/debug

# Counts what orchestration puts into Main's context: see docs/performance.md
.PHONY: bench-tokens
bench-tokens:
	$(CARGO) build --locked
	$(CARGO) run --locked --quiet --manifest-path bench/tokens/Cargo.toml --example tokens \
		--target-dir $(TARGET) -- $(TARGET)/debug

# Fuzzes each parser for FUZZ_SECONDS with libFuzzer. Needs a C++ compiler.
# `make -k -j2 fuzz` runs two at a time and continues after a failure; `make fuzz-plan` runs one.
PARSERS ?= plan issues schedule progress output failure hook subject redact \
	header result distill preserve shell index audit pool memory
FUZZ_SECONDS ?= 600
FUZZ := $(TARGET)/fuzz
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_GOALS := $(PARSERS:%=fuzz-%)
COVERAGE := $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
.PHONY: fuzz build-fuzzer $(FUZZ_GOALS)
fuzz: $(FUZZ_GOALS)

build-fuzzer:
	cp Cargo.lock fuzz
	RUSTFLAGS="-Cpasses=sancov-module $(COVERAGE)" $(CARGO) build --release \
		--manifest-path fuzz/Cargo.toml --example parsers --target $(FUZZ_HOST) --target-dir $(FUZZ)

$(FUZZ_GOALS): fuzz-%: build-fuzzer
	@mkdir -p $(FUZZ)/$*
	@PARSER=$* $(FUZZ)/$(FUZZ_HOST)/release/examples/parsers $(FUZZ)/$* \
		$(or $(wildcard fuzz/seeds/$*),protocol/examples demo) -artifact_prefix=$(FUZZ)/$*- \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 >$(FUZZ)/$*.log 2>&1 \
		|| { tail -n 30 $(FUZZ)/$*.log; false; }
	@echo "$*: $$(tail -n 1 $(FUZZ)/$*.log)"

# Regenerates the pages in man/ from the command lines and man/source.
man:
	rm -rf "$(TARGET)/share"
	$(CARGO) run --locked --bin pyr -- --share "$(TARGET)/share"
	rm -f man/*.[157]
	cp "$(TARGET)"/share/man/*/* man

# Regenerates the order in which build.rs links the functions. Needs Linux and valgrind.
.PHONY: link-order
link-order:
	$(CARGO) rustc --release --locked --bin pyr-run -- -C strip=none
	$(PYTHON) release/link_order.py "$(BUILT)/pyr-run" >"$(TARGET)/link-order.txt"
	cp "$(TARGET)/link-order.txt" release

# Regenerates the files with which the hosts install Pyramid: see docs/plugins.md
.PHONY: plugins
plugins:
	PYR_UPDATE_PLUGINS=1 $(CARGO) test --locked --test cli plugins::committed_files

# Regenerates the README's picture from a real run in tmux.
picture:
	$(CARGO) build --locked
	PATH="$(abspath $(TARGET))/debug:$$PATH" python3 demo/picture.py >"$(TARGET)/watch.svg"
	cp "$(TARGET)/watch.svg" docs

# pyr-run contains every tool, so most are hard links to it. These others would have more page faults.
SEPARATE_TOOLS := pyr-run pyr pyr-budget pyr-doctor pyr-init pyr-memory pyr-pool
install: build
	mkdir -p "$(BIN)"
	install -m 755 $(foreach tool,$(SEPARATE_TOOLS),"$(BUILT)/$(tool)$(EXE)") "$(BIN)"
	for tool in $(filter-out $(SEPARATE_TOOLS),$(TOOLS)); do \
		ln -f "$(BIN)/pyr-run$(EXE)" "$(BIN)/$$tool$(EXE)" || exit; \
	done
	umask 022 && "$(BUILT)/pyr" --share "$(SHARE)"

# Writes the release files for this system to target/dist: see docs/install.md
dist: VERSION = $(shell "$(BUILT)/pyr" --version | cut -d ' ' -f 2)
dist: STAGE = $(TARGET)/stage/pyramid-$(VERSION)-$(shell rustc --print host-tuple)
dist: build
	rm -rf "$(TARGET)/dist" "$(TARGET)/stage"
	umask 022 && $(MAKE) -o build install DESTDIR="$(STAGE)" PREFIX=
	mkdir -p "$(STAGE)/share/doc/pyramid"
	cp LICENSE "$(STAGE)/share/doc/pyramid"
	$(PYTHON) -m pip install --quiet --upgrade --target "$(TARGET)/dist-tools" maturin
	"$(TARGET)/dist-tools/bin/maturin" build --release --locked --bindings bin --out "$(TARGET)/dist"
	$(PYTHON) release/pack.py "$(STAGE)" "$(TARGET)/dist"

# Installs the release files, the crate and the git repository, and runs a plan with each.
.PHONY: test-dist
test-dist: dist
	release/test.sh $(TARGET)

uninstall:
	for tool in $(TOOLS); do \
		rm -f "$(BIN)/$$tool$(EXE)" "$(SHARE)/man/man1/$$tool.1" \
			"$(SHARE)/bash-completion/completions/$$tool" "$(SHARE)/zsh/site-functions/_$$tool" \
			"$(SHARE)/fish/vendor_completions.d/$$tool.fish" || exit; \
	done
	rm -f "$(SHARE)/man/man5/pyramid.5" "$(SHARE)/man/man7/pyramid.7"
