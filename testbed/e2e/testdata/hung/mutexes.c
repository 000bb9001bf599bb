// Two threads take two mutexes in opposite orders, and main joins the first.
// Usage: mutexes plain|recursive|inherit|robust|timed IDLE_THREADS
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static pthread_mutex_t mutexes[2], guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static int timed;

static void *cross(void *first)
{
	long i = (long)first;
	struct timespec deadline = {.tv_sec = time(NULL) + 3600};

	pthread_setname_np(pthread_self(), i ? "right" : "left");
	pthread_mutex_lock(&mutexes[i]);
	pthread_barrier_wait(&both);
	if (timed)
		pthread_mutex_timedlock(&mutexes[!i], &deadline);
	else
		pthread_mutex_lock(&mutexes[!i]);
	return NULL;
}

static void *idle(void *unused)
{
	pthread_mutex_lock(&guard);
	for (;;)
		pthread_cond_wait(&never, &guard);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_mutexattr_t kind;
	pthread_attr_t small;
	pthread_t left, other;

	if (argc != 3)
		return 2;
	pthread_mutexattr_init(&kind);
	if (!strcmp(argv[1], "recursive"))
		pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
	if (!strcmp(argv[1], "robust"))
		pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutexes[0], &kind);
	// The kernel refuses to close a ring that has only such mutexes.
	if (!strcmp(argv[1], "inherit"))
		pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&mutexes[1], &kind);
	timed = !strcmp(argv[1], "timed");

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	for (int i = atoi(argv[2]); i > 0; i--)
		if (pthread_create(&other, &small, idle, NULL))
			return 1;
	pthread_barrier_init(&both, NULL, 2);
	pthread_create(&left, NULL, cross, (void *)0);
	pthread_create(&other, NULL, cross, (void *)1);
	puts("ready");
	fflush(stdout);
	return pthread_join(left, NULL);
}
