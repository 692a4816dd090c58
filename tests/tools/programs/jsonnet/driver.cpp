// Evaluates a Jsonnet file and prints a checksum of the result: driver FILE SEED SIZE
#include <cstdio>

extern "C" {
#include "libjsonnet.h"
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  JsonnetVm *vm = jsonnet_make();
  jsonnet_max_stack(vm, 5000);
  jsonnet_tla_code(vm, "seed", argv[2]);
  jsonnet_tla_code(vm, "size", argv[3]);
  int failed = 0;
  char *text = jsonnet_evaluate_file(vm, argv[1], &failed);
  unsigned long checksum = 0;
  for (const char *at = text; *at; at++) checksum = checksum * 31 + *at;
  if (failed) std::fputs(text, stderr);
  std::printf("%lu\n", checksum);
  jsonnet_realloc(vm, text, 0);
  jsonnet_destroy(vm);
  return failed;
}
