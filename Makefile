# `make help` lists the targets.
VERSION := 0.2.0
PREFIX ?= /usr/local
ZSH_FOLDER ?= site-functions
PYTHON ?= /usr/bin/python3
CLANG ?= clang
JOBS ?= $(shell nproc)
CFLAGS ?= -O2 -g

PACKAGES := libcurl jansson yaml-0.1 libmicrohttpd gnutls libcrypto
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lev -lm
STRICT := -std=gnu11 -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wno-missing-field-initializers
# Hidden symbols keep our names from replacing those inside a shared library.
COMMON = $(STRICT) -fvisibility=hidden -I. -D_GNU_SOURCE -DEVICTD_VERSION='"$(VERSION)"' \
	$(shell pkg-config --silence-errors --cflags $(PACKAGES)) $(CPPFLAGS)
HARDEN := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fPIE
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# From the top down: a folder includes only those after it.
FOLDERS := cli controller drain forecast forecast/scheduler forecast/snapshot config eviction/engine eviction/pacing eviction eviction/rules workload k8s model base
SOURCES := $(wildcard $(FOLDERS:%=%/*.c))
LIBRARY := $(filter-out cli/main.c,$(SOURCES))
objects = $(patsubst %.c,build/$(1)/%.o,$(2))

.PHONY: all install uninstall clean help
all: build/evictd ## Build build/evictd, optimised and hardened

build/release/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $@"; $(CC) $(COMMON) $(HARDEN) $(CFLAGS) -MMD -MP -c $< -o $@

build/asan/%.o: %.c Makefile
	@mkdir -p $(@D)
	@echo "CC $@"; $(CC) $(COMMON) $(SANITIZE) -MMD -MP -c $< -o $@

build/evictd: $(call objects,release,$(SOURCES))
	@echo "LD $@"; $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS) $^ $(LIBS) -o $@

build/asan/evictd: $(call objects,asan,$(SOURCES))
	@echo "LD $@"; $(CC) $(SANITIZE) $^ $(LIBS) -o $@

BIN := $(DESTDIR)$(PREFIX)/bin
SHARE := $(DESTDIR)$(PREFIX)/share
install: build/evictd ## Install evictd, the kubectl plugin and shell completion (PREFIX, DESTDIR)
	install -D -m 755 build/evictd "$(BIN)/evictd"
	ln -sf evictd "$(BIN)/kubectl-evictd"
	install -m 755 completion/kubectl_complete-evictd "$(BIN)/"
	install -D -m 644 completion/evictd.bash "$(SHARE)/bash-completion/completions/evictd"
	install -D -m 644 completion/_evictd "$(SHARE)/zsh/$(ZSH_FOLDER)/_evictd"

uninstall: ## Remove what `make install` installed (PREFIX, DESTDIR)
	rm -f "$(BIN)/evictd" "$(BIN)/kubectl-evictd" "$(BIN)/kubectl_complete-evictd" \
		"$(SHARE)/bash-completion/completions/evictd" "$(SHARE)/zsh/$(ZSH_FOLDER)/_evictd"

clean: ## Remove build/
	rm -rf build

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

-include $(wildcard hack/make/*.mk)
-include $(shell find build/release build/asan build/fuzz -name '*.d' 2>/dev/null)
