#!/bin/bash
# Rebuilds demo/, probes/ and aarch64/ from the programs in tests/tools/programs, and records what
# llvm-profgen 22 makes of them. The traces are emulated; see tests/tools/README.md.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(realpath ../tests/tools)
llvm=${LLVM_BIN:-/usr/lib/llvm-22/bin}
frames="-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -funique-internal-linkage-names"

build() { # FOLDER DRIVER PROGRAM FLAGS...
  mkdir -p "$1"
  (cd "$tools/programs/$3" && "$llvm/$2" -O2 -fuse-ld=lld -Wl,--build-id=sha1 $frames \
    -fdebug-compilation-dir="tests/tools/programs/$3" "${@:4}" $(ls | grep -E '\.(c|cpp)$') \
    -o "$OLDPWD/$1/app")
}

record() { # FOLDER NAME FLAGS...
  (cd "$1" && env -i PATH=/usr/bin:/bin "$(python3 -c 'import sys; print(sys.executable)')" \
    "$tools/lbr-record" -q -c 2503 -o "$2.txt" "${@:3}" -- ./app >/dev/null)
  sed -i "s|$PWD/$1/|/opt/demo/|" "$1/$2.txt"
}

expect() { # FOLDER TRACE NAME FLAGS...
  "$llvm/llvm-profgen" --binary "$1/app" --perfscript "$1/$2.txt" --format text "${@:4}" -o - \
    2>/dev/null | xz >"$1/$3.expected.xz"
}

expect_contexts() { # FOLDER
  expect "$1" perf-stacks nested
  expect "$1" perf-stacks counters --skip-symbolization
  expect "$1" perf-stacks stackless --ignore-stack-samples
  expect "$1" perf-stacks shallow --csprof-max-context-depth=2 --trim-cold-profile
  expect "$1" perf-stacks merged --csspgo-preinliner=0
  expect "$1" perf-stacks raw --csspgo-preinliner=0 --gen-cs-nested-profile=0 \
    --csprof-merge-cold-context=0
  xzcat "$1/raw.expected.xz" >"$1/raw"
  "$llvm/llvm-profgen" --binary "$1/app" --llvm-sample-profile "$1/raw" --format text -o - \
    2>/dev/null | xz >"$1/reprocessed.expected.xz"
  rm "$1/raw"
}

build demo clang++ cxx -gline-tables-only -fdebug-info-for-profiling
record demo perf
record demo perf-stacks -g
expect demo perf lines
expect demo perf line-counters --skip-symbolization
expect demo perf adjusted --update-total-samples --trim-cold-profile --fill-zero-for-all-funcs
expect_contexts demo

build probes clang c -g -fpseudo-probe-for-profiling
record probes perf-stacks -g
expect_contexts probes

build aarch64 clang c -g -fdebug-info-for-profiling --target=aarch64-linux-gnu
record aarch64 perf
expect aarch64 perf lines

xz -f {demo,probes,aarch64}/*.txt
