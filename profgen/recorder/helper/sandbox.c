// The copy is foreign code, and can write to the helper's memory. So the helper as a whole can do
// nothing but read the program, map memory of its own, and talk to profgen.
#include "helper.h"

#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/resource.h>
#include <linux/seccomp.h>

enum { NOBODY = 65534, MOST_MEMORY = 256 << 20 };

void drop_privileges(void) {
  // These fail for a user without privileges, who has none to lose.
  SYSTEM(setgroups, 0);
  SYSTEM(setresgid, NOBODY, NOBODY, NOBODY);
  SYSTEM(setresuid, NOBODY, NOBODY, NOBODY);

  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[2] = {{0}};
  struct rlimit64 memory = {MOST_MEMORY, MOST_MEMORY};
  SYSTEM(prlimit64, 0, RLIMIT_AS, &memory); // fails if the limit is lower already
  // Not being dumpable keeps the program's data from core files, and from others of this user.
  if (SYSTEM(capset, &header, none) || SYSTEM(prctl, PR_SET_DUMPABLE, 0) ||
      SYSTEM(prctl, PR_SET_PDEATHSIG, SIGKILL))
    quit(CANNOT_CONFINE);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define UNLESS_SKIP(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ALLOW(name) UNLESS_SKIP(__NR_##name, 1), PERMIT
#define ALLOW_WITH(name, index, value) \
  UNLESS_SKIP(__NR_##name, 4), LOAD(args[index]), UNLESS_SKIP(value, 1), PERMIT, KILL

#ifdef __x86_64__
#define THIS_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define THIS_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

void filter_system_calls(void) {
  static const struct sock_filter rules[] = {
      LOAD(arch),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, THIS_ARCHITECTURE, 1, 0),
      KILL,
      LOAD(nr),
      ALLOW_WITH(pread64, 0, PROGRAM_MEMORY),
      ALLOW(mprotect),
      ALLOW(rt_sigreturn),
      ALLOW(clock_gettime),
      ALLOW_WITH(mmap, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_POPULATE),
      ALLOW(munmap),
      ALLOW_WITH(read, 0, CHANNEL),
      ALLOW_WITH(write, 0, CHANNEL),
#ifdef __x86_64__
      ALLOW(arch_prctl),
#endif
      ALLOW(exit_group),
      KILL,
  };
  struct sock_fprog filter = {COUNT(rules), (struct sock_filter *)rules};
  if (SYSTEM(prctl, PR_SET_NO_NEW_PRIVS, 1) ||
      SYSTEM(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    quit(CANNOT_CONFINE);
}
