// Usage: confined NAME. Enters the helper's sandbox, then makes the system call of that name.
#include "sandbox.c"
#pragma GCC visibility pop

int strcmp(const char *, const char *);
long syscall(long, ...);

long system_call(long number, long a, long b, long c, long d, long e, long f) {
  return syscall(number, a, b, c, d, e, f);
}

void quit(enum failure failure) {
  for (;;)
    SYSTEM(exit_group, failure);
}

int main(int argc, char **argv) {
  char byte = 0;
  long self = SYSTEM(getpid, 0);
  const struct {
    const char *name;
    long number, arguments[6];
  } calls[] = {
      {"read the program", __NR_pread64, {PROGRAM_MEMORY, (long)&byte, 1}},
      {"write to the program", __NR_pwrite64, {PROGRAM_MEMORY, (long)&byte, 1}},
      {"write elsewhere", __NR_write, {2, (long)&byte, 1}},
      {"map a file", __NR_mmap, {0, 4096, PROT_READ, MAP_SHARED, PROGRAM_MEMORY}},
      {"open a file", __NR_openat, {-100, (long)argv[0]}},
      {"send a signal", __NR_kill, {self, 0}},
      {"write to a process", __NR_process_vm_writev, {self}},
      {"trace", __NR_ptrace, {17, self}},
  };
  drop_privileges();
  filter_system_calls();
  for (u64 i = 0; i < COUNT(calls); i++)
    if (argc == 2 && !strcmp(argv[1], calls[i].name)) {
      const long *with = calls[i].arguments;
      system_call(calls[i].number, with[0], with[1], with[2], with[3], with[4], with[5]);
      quit(DISMISSED);
    }
  quit(BAD_REQUEST);
}
