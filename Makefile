# The usual commands, over CMake. `demo`, `deb` and the tests install the Debian packages they lack.
BUILD ?= build
PREFIX ?= /usr/local
# Below the prefix, such as lib64. CMake chooses what suits the system.
LIBDIR =
# OFF leaves out sealed fields, whose compiler plug-in takes as long to build as all the rest.
SEALED = ON
# The clang that sealed fields are for, if not the default one.
CLANG =
# OFF leaves only the core: no ring, pkey, smap, scan, rewrite or sealed fields.
MECHANISMS = $(if $(filter x86_64,$(shell uname -m)),ON,OFF)

# Recipes read these from the environment, so that any path survives the shell.
override PREFIX := $(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(PREFIX:~%=%),$(PREFIX))
export PREFIX LIBDIR
export PRIVCALL_BUILD := $(BUILD)
export PRIVCALL_CLANG := $(CLANG)

# -U forgets what the machine lacked last time, since a package may have come since.
configure = cmake -S . -B "$$PRIVCALL_BUILD" -G Ninja --log-level=WARNING -U 'PRIVCALL_HAVE_*' \
    -DPRIVCALL_MECHANISMS=$(MECHANISMS) -DPRIVCALL_CLANG="$$PRIVCALL_CLANG" --no-warn-unused-cli \
    $(if $(LIBDIR),"-DCMAKE_INSTALL_LIBDIR:PATH=$$LIBDIR")
compile = cmake --build "$$PRIVCALL_BUILD"

define build-tests
scripts/install-deps test $(if $(filter ON,$(MECHANISMS)),sealed) $(packages)
$(configure) -DPRIVCALL_TESTS=ON -DPRIVCALL_SEALED=ON
$(compile)
endef

.PHONY: all demo test test-emulated test-thorough test-quick lint bench-tls bench-defences \
        sealed-linux deb install install-module uninstall-module clean
.NOTPARALLEL:

all:
	$(configure) -DPRIVCALL_TESTS=OFF -DPRIVCALL_SEALED=$(SEALED)
	$(compile)

demo:
	@scripts/install-deps demo
	@$(configure) -DPRIVCALL_TESTS=OFF -DPRIVCALL_SEALED=OFF >/dev/null
	@$(compile) --target examples-demo
	@examples/demo "$$PRIVCALL_BUILD"

# Each test belongs to one of these three. CONTRIBUTING.md says to which.
test: packages = lint bench-tls
test-emulated: packages = lint-emulated bench-tls programs deb bochs riscv verilog
test-thorough: packages = lint-emulated bench-tls programs deb bochs riscv verilog clangs debian-13 sandboxes arm sealed-linux
test test-emulated test-thorough test-quick:
	$(build-tests)
	scripts/test $@ --mechanisms $(MECHANISMS)

lint: packages = lint-emulated
lint:
	$(build-tests)
	scripts/lint

bench-tls:
	@scripts/install-deps bench-tls
	@$(configure) >/dev/null
	@$(compile) --target bench-tls >&2
	@/usr/bin/python3 bench/tls/measure.py "$$PRIVCALL_BUILD"

bench-defences:
	@scripts/install-deps sealed programs
	@$(MAKE) -s all >&2
	@/usr/bin/python3 bench/defences/overhead.py "$$PRIVCALL_BUILD"

sealed-linux:
	@scripts/install-deps sealed-linux
	@$(configure) -DPRIVCALL_SEALED=ON >/dev/null
	@$(compile) --target sealed-plugin sealed-riscv
	@src/sealed/linux/build "$$PRIVCALL_BUILD" unsealed full
	@/usr/bin/python3 src/sealed/linux/attack_table.py "$$PRIVCALL_BUILD"

deb:
	scripts/install-deps deb
	packaging/build-deb "$$PRIVCALL_BUILD/deb"

install: all
	cmake --install "$$PRIVCALL_BUILD" --prefix "$$PREFIX"
	@[ -n "$$DESTDIR" ] || packaging/enable-again "$$PREFIX/bin/privcall"

install-module uninstall-module:
	@packaging/module/setup $(@:-module=)

clean:
	@rm -f -- "$$PRIVCALL_BUILD"/deb/*privcall*_*.*
	@if [ -f "$$PRIVCALL_BUILD/CMakeCache.txt" ] && [ ! -e "$$PRIVCALL_BUILD/CMakeLists.txt" ]; \
	then rm -rf -- "$$PRIVCALL_BUILD"; fi
