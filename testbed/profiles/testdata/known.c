// A program whose profiles are known. It is built without frame pointers.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define MIB (1 << 20)

static volatile unsigned long sink;
static int ends[2];

static long now(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static inline __attribute__((always_inline)) void spin(long microseconds)
{
	for (long end = now(CLOCK_THREAD_CPUTIME_ID) + microseconds;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 200000; i++)
			sink += i;
}

APART static void hot(void)
{
	spin(30000);
}

APART static void warm(void)
{
	spin(5000);
}

// The C library's frames lie between this and its caller.
APART static int compare(const void *a, const void *b)
{
	hot();
	return *(const int *)a - *(const int *)b;
}

APART static void answer(void)
{
	sink += write(ends[1], "", 1);
}

static void *answerer(void *unused)
{
	spin(12000);
	answer();
	return unused;
}

APART static void blocker(void)
{
	char byte;

	sink += read(ends[0], &byte, 1);
}

APART static void doze(void)
{
	sink += usleep(200);
}

APART static void hoard(void)
{
	for (int i = 0; i < 1000; i++) {
		void *volatile block = malloc(16 << 10);

		free(block);
	}
}

APART static void touch(void)
{
	char *pages = mmap(NULL, 4 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, 4 * MIB, MADV_NOHUGEPAGE);
	memset(pages, 1, 4 * MIB);
	munmap(pages, 4 * MIB);
}

APART static void loop(long count)
{
	for (volatile long i = 0; i < count; i++)
		;
}

// Runs a copy of loop at a fixed address, as if it had compiled that.
static int compile(void)
{
	char *code = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	memcpy(code, loop, 256);
	__builtin___clear_cache(code, code + 256);
	while (now(CLOCK_THREAD_CPUTIME_ID) < 300000)
		((void (*)(long))code)(1000000);
	return 0;
}

int main(int argc, char **argv)
{
	long blocked = 0, burned = 0;

	if (argc > 1 && !strcmp(argv[1], "compile"))
		return compile();
	// It is found as it runs, and has time to be probed before it allocates.
	for (int i = 0; argc > 1 && !strcmp(argv[1], "hoard") && i < 10; i++) {
		hot();
		usleep(100000);
	}
	if (pipe(ends))
		return 1;
	for (long i = 0; i < 10; i++) {
		int pair[] = {2, 1};
		pthread_t other;

		burned -= now(CLOCK_THREAD_CPUTIME_ID);
		qsort(pair, 2, sizeof(*pair), compare);
		burned += now(CLOCK_THREAD_CPUTIME_ID);
		warm();
		pthread_create(&other, NULL, answerer, NULL);
		pthread_detach(other);
		blocked -= now(CLOCK_MONOTONIC);
		blocker();
		blocked += now(CLOCK_MONOTONIC);
		doze();
		hoard();
		touch();
	}
	printf("burned %ld blocked %ld\n", burned, blocked);
	return 0;
}
