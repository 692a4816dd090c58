#!/bin/bash
# Rebuilds these profiles with LLVM 22: make.sh CORPUS, a folder that tests/tools/make-corpus filled.
# The recordings behind them are emulated runs of tests/tools/programs/c. vtables.source is written
# by hand. KIND.text is what llvm-profdata prints for each file KIND.*, but for KIND.md5.
set -eu
corpus=$(realpath "$1")
cd "$(dirname "$0")"
PATH=${LLVM_BIN:-/usr/lib/llvm-22/bin}:$PATH

generate() { # CASE OUTPUT FLAGS...
  llvm-profgen --binary "$corpus/$1/app" --perfscript "$corpus/$1/perf.script" --output "$2" "${@:3}"
}
convert() { # INPUT OUTPUT FLAGS...
  llvm-profdata merge --sample "$1" --output "$2" "${@:3}"
}

flat=(--csspgo-preinliner=0 --gen-cs-nested-profile=0)
generate c-pie lines.extbinary --populate-profile-symbol-list
generate c-pie lines.binary --format=binary
generate c-pie lines.md5 --use-md5
generate c-fs fs.extbinary
generate c-probe probes.extbinary
generate c-hybrid flat.extbinary "${flat[@]}"
generate c-probe-hybrid flat-probes.extbinary "${flat[@]}"
generate c-probe-hybrid nested.extbinary
convert vtables.source vtables.extbinary --extbinary --extbinary-write-vtable-type-prof
convert lines.extbinary lines.compressed --extbinary --compress-all-sections
convert lines.extbinary lines.split --extbinary --split-layout
convert lines.md5 md5.text --text
for file in *.extbinary; do convert "$file" "${file%.*}.text" --text; done
