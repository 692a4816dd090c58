#!/bin/bash
# How these files were made, by the first release (f002a4c), which $OLD runs. They stand for what
# users have stored, so they are never made again. NAME.expected is what LLVM 22 reads in NAME.
set -euo pipefail
cd "$(dirname "$0")"
PATH=${LLVM_BIN:-/usr/lib/llvm-22/bin}:$PATH
mkdir -p sample instr counters recordings gcc json
cp ../probes/app app
chain=../broken-dwarf/intact
probes=(--binary app --perfscript ../probes/perf-stacks.txt.xz --quiet)

$OLD "${probes[@]}" -o sample/nested-probes.extbinary
$OLD "${probes[@]}" --format text -o sample/nested-probes.text
flat=(--csspgo-preinliner=0 --gen-cs-nested-profile=0)
$OLD "${probes[@]}" "${flat[@]}" -o sample/flat-probes.extbinary
$OLD "${probes[@]}" "${flat[@]}" --format text -o sample/flat-probes.text
lines=("${probes[@]}" --use-dwarf-correlation --ignore-stack-samples)
for format in text binary extbinary; do
  $OLD "${lines[@]}" --format $format -o sample/lines.$format
done
$OLD "${lines[@]}" --use-md5 -o sample/lines.md5
$OLD "${lines[@]}" --populate-profile-symbol-list -o sample/lines.symbol-list
$OLD "${lines[@]}" -o sample/lines.not-compressed.gz
$OLD merge --compress-all-sections sample/lines.text -o sample/lines.compressed
$OLD merge ../profiles/fs.extbinary -o sample/fs.extbinary
$OLD merge --text ../profiles/vtables.text -o sample/vtables.text
for file in sample/*; do
  llvm-profdata merge --sample --text "$file" -o - | xz >"$file.expected"
done

raw=../profraw/good
for version in 7 9 12; do
  $OLD merge --indexed-version $version $raw/clang22-ir.profraw -o instr/version-$version
done
for kind in ir csir fe mcdc temporal vtable; do
  $OLD merge --keep-vtable-symbols $raw/clang22-$kind.profraw -o instr/$kind
done
$OLD merge --text $raw/clang22-ir.profraw -o instr/text
for file in instr/*; do
  llvm-profdata merge --text --keep-vtable-symbols "$file" -o - | xz >"$file.expected"
done

$OLD "${lines[@]}" --skip-symbolization -o counters/lines
$OLD "${probes[@]}" --skip-symbolization -o counters/probe-contexts
$OLD "${probes[@]}" --use-dwarf-correlation --skip-symbolization -o counters/line-contexts
peer=(llvm-profgen --binary app --format text -o -)
for name in lines line-contexts; do
  "${peer[@]}" --use-dwarf-correlation --unsymbolized-profile counters/$name |
    xz >counters/$name.expected
done
# llvm-profgen crashes on saved probe contexts, so this is its profile of their recording.
cp ../probes/nested.expected.xz counters/probe-contexts.expected

install -D app /opt/demo/app
$OLD record --method software --overhead 100 -o recordings/flat -- /opt/demo/app 20000 >/dev/null
$OLD record --method software --overhead 100 -g -o recordings/stacks -- /opt/demo/app 20000 >/dev/null
for name in flat stacks; do
  "${peer[@]}" --perfscript recordings/$name | xz >recordings/$name.expected
  xz -c recordings/$name >packed && mv packed recordings/$name
done
rm -r /opt/demo

for version in 1 2 3; do
  $OLD --binary $chain.bin --perfscript $chain.lbr.perfscript --quiet \
    --format gcc --gcov-version $version -o gcc/version-$version
done

$OLD "${probes[@]}" -o /dev/null --run-summary json/run-summary
$OLD show --json --tree --counts --top 2 --min-share 20 --base sample/lines.text \
  sample/nested-probes.text -o json/show-sample
$OLD show --json --all-functions --counts instr/text -o json/show-instr
$OLD show --json recordings/flat -o json/show-recording
$OLD overlap --json sample/lines.text ../profiles/lines.text -o json/overlap
