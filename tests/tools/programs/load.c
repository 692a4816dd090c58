// Usage: load KIND THREADS SECONDS. Works for that long, then prints how many rounds it did, and
// in microseconds its CPU time and the gaps of over 0.1 ms that its threads saw between two rounds.
//   compute  only computes       timer  does so under a 1 ms timer signal
//   calls    makes a system call every few microseconds      naps  sleeps 1 ms after 0.2 ms of work
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { MOST_THREADS = 256, MOST_GAPS = 1 << 20, TABLE_SIZE = 1 << 16 };

static unsigned table[TABLE_SIZE], gaps[MOST_GAPS];
static _Atomic unsigned long rounds, gap_count;
static int makes_calls, takes_naps;
static long end;

static long microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void *work(void *unused) {
  unsigned long done = 0;
  volatile unsigned state = 1;
  for (long before = microseconds(), woken = before, now; before < end; before = now, done++) {
    for (int i = 0; i < 500; i++)
      if (table[(state = state * 1103515245 + 12345) >> 16] & 1)
        state++;
    if (makes_calls)
      getppid();
    if ((now = microseconds()) - before > 100)
      gaps[gap_count++ % MOST_GAPS] = now - before;
    if (takes_naps && now - woken > 200) {
      usleep(1000);
      woken = now = microseconds();
    }
  }
  rounds += done;
  return unused;
}

static void tick(int number) { (void)number; }

int main(int argc, char **argv) {
  int count = argc == 4 ? atoi(argv[2]) : 0;
  if (count < 1 || count > MOST_THREADS)
    return 2;
  for (int i = 0; i < TABLE_SIZE; i++)
    table[i] = rand();
  makes_calls = !strcmp(argv[1], "calls");
  takes_naps = !strcmp(argv[1], "naps");
  if (!strcmp(argv[1], "timer")) {
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  }
  end = microseconds() + atof(argv[3]) * 1e6;
  pthread_t threads[MOST_THREADS];
  for (int i = 1; i < count; i++)
    pthread_create(threads + i, NULL, work, NULL);
  work(NULL);
  for (int i = 1; i < count; i++)
    pthread_join(threads[i], NULL);
  printf("%lu %ld", rounds, (long)clock());
  for (unsigned long i = 0; i < gap_count && i < MOST_GAPS; i++)
    printf(" %u", gaps[i]);
}
