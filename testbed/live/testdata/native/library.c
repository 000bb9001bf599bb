#include <time.h>

long inside;

long now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

void spin(long ns)
{
	long start = now();

	while ((inside = now() - start) < ns)
		;
}
