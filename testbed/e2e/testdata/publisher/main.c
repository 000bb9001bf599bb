// Publishes its context as OTEPs 4719 and 4947 say, and prints an OTLP request
// with neither a pid nor a thread id. Two threads spin side by side, so timing
// alone cannot tell which ran the span; it prints that one's id first.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static const char payload[] = "\x0a\x1e\x0a\x1c\x0a\x13service.instance.id\x12\x05\x0a\x03one"
			      "\x12\x26\x0a\x1athreadlocal.schema_version\x12\x08\x0a\x06tls_v1";

static volatile int done;

static int64_t now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void publish(void)
{
	struct {
		char signature[8];
		uint32_t version, size;
		uint64_t published;
		const char *payload;
	} header = {"OTEL_CTX", 2, sizeof(payload) - 1, now(), payload};
	int fd = memfd_create("OTEL_CTX", 0);

	if (write(fd, &header, sizeof(header)) != sizeof(header))
		_exit(1);
	prctl(PR_SET_VMA, PR_SET_VMA_ANON_NAME,
	      mmap(0, sizeof(header), PROT_READ, MAP_PRIVATE, fd, 0), sizeof(header), "OTEL_CTX");
}

static void *spin(void *unused)
{
	while (!done) {
	}
	return unused;
}

int main(int argc, char **argv)
{
	void (*attach)(void *) =
		dlsym(argc > 1 ? dlopen(argv[1], RTLD_NOW) : RTLD_DEFAULT, "attach");
	unsigned char record[28] = {[15] = 1, [23] = 2, [24] = 1};
	pthread_t other;

	attach(0);
	publish();
	usleep(300000);
	pthread_create(&other, 0, spin, 0);
	for (int64_t until = now() + 100000000; now() < until;) {
	}

	int64_t start = now();

	attach(record);
	while (now() < start + 50000000) {
	}
	attach(0);

	int64_t end = now();

	while (now() < end + 20000000) {
	}
	done = 1;
	printf("%d\n{\"resourceSpans\":[{\"resource\":{\"attributes\":[{\"key\":\"service.instance."
	       "id\","
	       "\"value\":{\"stringValue\":\"one\"}}]},\"scopeSpans\":[{\"spans\":[{\"traceId\":\"%"
	       "032x\","
	       "\"spanId\":\"%016x\",\"name\":\"published\",\"startTimeUnixNano\":\"%ld\","
	       "\"endTimeUnixNano\":\"%ld\"}]}]}]}\n",
	       gettid(), 1, 2, start, end);
	return 0;
}
