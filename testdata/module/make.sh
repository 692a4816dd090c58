#!/bin/sh
# Rebuilds driver.ko, the seed of tests/fuzz/module.py.
set -eu
cd "$(dirname "$0")"
bin=${LLVM_BIN:-/usr/lib/llvm-22/bin}
"$bin/clang" -O2 -g -mcmodel=kernel -fno-pic -fdebug-compilation-dir=. '-DNAME(n)=driver_##n' \
  -c ../../tests/systems/programs/driver.c -o driver.o
"$bin/ld.lld" -r --build-id driver.o -o driver.ko
rm driver.o
