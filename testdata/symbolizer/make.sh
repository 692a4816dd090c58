#!/bin/bash
# Builds one small program in many ways, into VARIANT/app. VARIANT/expected.txt is llvm-profgen 22's
# listing of it without the instructions' text. Needs clang 14, 19 and 22, lld, g++, gold and dwz.
set -eu
cd "$(dirname "$0")"
PATH=${LLVM_BIN:-/usr/lib/llvm-22/bin}:$PATH

expect() {
  local probes=
  [[ $1 != *probe* ]] || probes=--show-pseudo-probe
  llvm-profgen --binary=app --show-disassembly-only --show-source-locations $probes -o /dev/null |
    python3 ../../../tests/symbolizer/listings.py >expected.txt
}

# build VARIANT COMPILER FLAGS...
build() {
  local variant=$1 compiler=$2 linker=(-fuse-ld=lld)
  shift 2
  rm -rf "$variant" && mkdir "$variant" && cd "$variant"
  [[ $compiler != g++ ]] || linker=(-Wl,-z,noseparate-code)
  [[ $* != *gold* ]] || linker=()
  local flags=(-O2 -g -fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables -fno-pic
    -ffile-prefix-map="$PWD"=. -w "$@")
  $compiler "${flags[@]}" -c ../main.cpp ../shapes.cpp
  $compiler "${linker[@]}" "${flags[@]}" -nostdlib -static -Wl,--build-id,-z,norelro \
    -Wl,--defsym=__cxa_pure_virtual=0 main.o shapes.o -o app
  rm ./*.o
  ${AFTER:-true}
  expect "$variant"
  cd ..
}

pack() { llvm-dwp -e app -o app.dwp && rm ./*.dwo; }
pack_gnu() { dwp -e app -o app.dwp && rm ./*.dwo; }

clang='clang++-22 -fdebug-info-for-profiling'
probes=-fpseudo-probe-for-profiling
build clang "$clang"
build clang-dwarf2 "$clang" -gdwarf-2
build clang-dwarf4-64 "$clang" -gdwarf-4 -gdwarf64
build clang-dwarf5-64 "$clang" -gdwarf64 -fdebug-types-section -ffunction-sections
build clang-line-tables "$clang" -gline-tables-only -gz=zstd
build clang-lto "$clang" -flto -gz=zlib
build clang-flow-sensitive "$clang" -mllvm -enable-fs-discriminator
build clang-folded "$clang" -ffunction-sections -Wl,--gc-sections,--icf=all
build clang-block-sections "$clang" -fbasic-block-sections=all -mllvm -minimize-addr-in-v5=Form
build clang-dwo "$clang" -gsplit-dwarf -fsplit-dwarf-inlining
build clang-dwo4 "$clang" -gsplit-dwarf -gdwarf-4 -ffunction-sections
AFTER=pack build clang-dwp "$clang" -gsplit-dwarf -fdebug-types-section -ffunction-sections
build clang-aarch64 "$clang" --target=aarch64-linux-gnu -mno-outline-atomics -Wl,-z,max-page-size=4096
build clang-probes clang++-22 $probes -ffunction-sections -Wl,--icf=all
build clang-probes-lto clang++-22 $probes -flto=thin -Wl,-mllvm,-enable-fs-discriminator
build clang-probes-no-dwarf clang++-22 $probes -g0
build clang14-probes clang++-14 $probes
build clang19-probes clang++-19 $probes
build gcc g++
build gcc-dwarf3 g++ -gdwarf-3 -ffunction-sections -Wl,--gc-sections
build gcc-lto g++ -flto
build gcc-dwo g++ -gsplit-dwarf -fdebug-types-section
AFTER=pack_gnu build gcc-dwp4 g++ -gsplit-dwarf -gdwarf-4 -fuse-ld=gold

# LLVM reads neither .zdebug sections nor what dwz has moved, so these keep their first listing.
objcopy --compress-debug-sections=zlib-gnu gcc-dwarf3/app
for form in dwz dwz5; do
  rm -rf gcc-$form && cp -r gcc gcc-$form && cd gcc-$form
  cp app other
  dwz $([[ $form == dwz ]] || echo --dwarf-5) -m shared.debug app other
  rm other
  cd ..
done
