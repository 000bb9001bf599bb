// Programs of known behaviour. Each sets itself up, says "ready", waits for a byte, does its
// work, prints what it has measured of itself, says "done", and stays until its input ends.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#define MS 1e-3
#define PAGE 4096
#define MIB (1 << 20)

#define MUST(call) must((long)(call), #call)
#define TIMED(total, call)                                                                         \
	do {                                                                                       \
		double began = now();                                                              \
		call;                                                                              \
		total += now() - began;                                                            \
	} while (0)

static char **arguments;
static char buffer[MIB] __attribute__((aligned(PAGE)));

static long must(long result, const char *call)
{
	if (result == -1) {
		perror(call);
		exit(1);
	}
	return result;
}

static double read_clock(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

static double now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static struct timespec timespec_of(double seconds)
{
	return (struct timespec){seconds, (seconds - (long)seconds) * 1e9};
}

static void sleep_until(double when)
{
	struct timespec t = timespec_of(when);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
}

static void nap(double seconds)
{
	sleep_until(now() + seconds);
}

static void burn(double seconds)
{
	for (double end = read_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static void tell(const char *name, double value)
{
	printf("%s %.9f\n", name, value);
}

static void say_and_wait(const char *word)
{
	char byte;

	puts(word);
	fflush(stdout);
	if (read(0, &byte, 1) != 1)
		_exit(0);
}

// What times its own calls should not be kept waiting between a call and the clock.
static void ready_and_favoured(void)
{
	say_and_wait("ready");
	setpriority(PRIO_PROCESS, 0, -20);
}

static struct rusage usage(void)
{
	struct rusage u;

	getrusage(RUSAGE_SELF, &u);
	return u;
}

static pthread_t start(void *(*work)(void *), const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

static int by_size(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void calls(void)
{
	double naps[41] = {}, napped = 0;

	ready_and_favoured();
	for (int i = 0; i < 20000; i++)
		getppid();
	for (int i = 0; i < 3000; i++)
		syscall(SYS_faccessat, AT_FDCWD, "/nowhere", F_OK);
	for (int i = 0; i < 41; i++) {
		TIMED(naps[i], nap((4 + i / 4.0) * MS));
		napped += naps[i];
	}
	qsort(naps, 41, sizeof(double), by_size);
	tell("napped", napped);
	tell("median", naps[20]);
}

static void memory(void)
{
	int memfd = MUST(memfd_create("shared", 0)), file = MUST(open(arguments[0], O_RDONLY));

	say_and_wait("ready");

	long before = usage().ru_minflt;
	char *pages = mmap(0, 5000 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, 5000 * PAGE, MADV_NOHUGEPAGE);
	for (int i = 0; i < 5000; i++)
		pages[i * PAGE] = 1;
	MUST(mmap(0, 1 * MIB, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
	MUST(mmap(0, 2 * MIB, PROT_READ, MAP_SHARED, memfd, 0));
	MUST(mmap(0, 3 * MIB, PROT_READ, MAP_SHARED, file, 0));
	// The kernel copies the value before it finds that it is unwanted.
	for (int i = 0; i < 200; i++)
		fsetxattr(memfd, "unknown.name", buffer, 65536, 0);
	tell("minor", usage().ru_minflt - before);
}

static double run_delay(void)
{
	double delay = 0;
	FILE *f = fopen("/proc/self/schedstat", "r");

	if (!f || fscanf(f, "%*f %lf", &delay) != 1)
		MUST(-1);
	fclose(f);
	return delay / 1e9;
}

static void crowded(void)
{
	say_and_wait("ready");

	struct rusage before = usage();
	double delay = run_delay();

	for (int i = 0; i < 100; i++) {
		burn(6 * MS);
		nap(1 * MS);
	}
	tell("delay", run_delay() - delay);
	tell("voluntary", usage().ru_nvcsw - before.ru_nvcsw);
	tell("involuntary", usage().ru_nivcsw - before.ru_nivcsw);
}

static void throttled(void)
{
	ready_and_favoured();
	burn(0.25);
}

// A pipe, unlike a condition, is no futex.
static int held[2], taken[2];

static void signal_by(int *pipe)
{
	MUST(write(pipe[1], "", 1));
}

static void await(int *pipe)
{
	char byte;

	MUST(read(pipe[0], &byte, 1));
}

#define ROUNDS 20

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t semaphore;

static void *hold_locks(void *unused)
{
	int fd = MUST(open("lock", O_RDONLY));

	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&mutex);
		flock(fd, LOCK_EX);
		signal_by(held);
		nap(20 * MS);
		pthread_mutex_unlock(&mutex);
		nap(12 * MS);
		flock(fd, LOCK_UN);
		nap(8 * MS);
		sem_post(&semaphore);
		await(taken);
	}
	pause();
	return unused;
}

static void locks(void)
{
	int fd = MUST(open("lock", O_RDONLY | O_CREAT, 0600));
	double mutexes = 0, files = 0, futexes = 0;

	sem_init(&semaphore, 0, 0);
	pthread_setname_np(pthread_self(), "waiter");
	ready_and_favoured();
	start(hold_locks, "holder-17");
	for (int i = 0; i < ROUNDS; i++) {
		await(held);
		TIMED(mutexes, pthread_mutex_lock(&mutex));
		pthread_mutex_unlock(&mutex);
		TIMED(files, flock(fd, LOCK_EX));
		flock(fd, LOCK_UN);
		TIMED(futexes, sem_wait(&semaphore));
		signal_by(taken);
	}
	tell("futex_mutex", mutexes);
	tell("file", files);
	tell("futex", futexes);
}

// Busy for 60 ms of every 100.
static void *work_in_part(void *unused)
{
	for (double began = now();; began += 100 * MS) {
		struct timespec end = timespec_of(began + 100 * MS);

		sleep_until(began + 60 * MS);
		sem_clockwait(&semaphore, CLOCK_MONOTONIC, &end);
	}
	return unused;
}

static void *be_stuck(void *unused)
{
	await(held);
	return unused;
}

static void pools(void)
{
	char name[16];

	sem_init(&semaphore, 0, 0);
	ready_and_favoured();
	for (int i = 8; i < 12; i++) {
		sprintf(name, "worker-%d", i);
		start(work_in_part, name);
		sprintf(name, "stuck-%d", i);
		start(be_stuck, name);
	}
	nap(1); // so that a whole interval has them
}

static int shared_file;
static double sought;

// A read holds the lock on the position of a file that threads share.
static void *seek(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		await(held);
		nap(5 * MS);
		TIMED(sought, lseek(shared_file, 0, SEEK_CUR));
		signal_by(taken);
	}
	return unused;
}

static void files(void)
{
	int fd = MUST(open("ledger", O_RDWR | O_CREAT, 0600));
	double synced = 0, reading = 0;
	const int piece = 128 << 10;

	shared_file = MUST(open("ledger", O_RDONLY | O_DIRECT));
	pthread_setname_np(pthread_self(), "reader");
	ready_and_favoured();
	for (int i = 0; i < ROUNDS; i++) {
		MUST(write(fd, buffer, piece));
		TIMED(synced, fsync(fd));
	}
	start(seek, "seeker");
	for (int i = 0; i < ROUNDS; i++) {
		signal_by(held);
		TIMED(reading, MUST(read(shared_file, buffer, piece)));
		await(taken);
	}

	volatile char *pages = mmap(0, 100 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
	long before = usage().ru_majflt;

	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	madvise((void *)pages, 100 * PAGE, MADV_RANDOM);
	for (int i = 0; i < 100; i++)
		pages[i * PAGE];
	tell("major", usage().ru_majflt - before);
	tell("synced", synced);
	tell("read", reading);
	tell("sought", sought);
}

// Submits more requests at once than the device takes. One of the surplus leaves the queue
// whenever another has been served.
static void requests(void)
{
	enum { COUNT = 250, BYTES = 16 << 10 };
	int fd = MUST(open(arguments[1], O_RDONLY | O_DIRECT)), depth = atoi(arguments[2]);
	static struct iocb reads[COUNT], *list[COUNT];
	aio_context_t context = 0;
	struct io_event event;
	double queued = 0;

	MUST(syscall(SYS_io_setup, COUNT, &context));
	for (int i = 0; i < COUNT; i++) {
		reads[i] = (struct iocb){.aio_fildes = fd,
					 .aio_buf = (long)buffer,
					 .aio_nbytes = BYTES,
					 .aio_offset = 2 * BYTES * i};
		list[i] = &reads[i];
	}
	ready_and_favoured();
	MUST(syscall(SYS_io_submit, context, COUNT, list));

	double submitted = now();

	for (int i = 0; i < COUNT; i++) {
		MUST(syscall(SYS_io_getevents, context, 1, 1, &event, NULL));
		if (i < COUNT - depth)
			queued += now() - submitted;
	}
	tell("queued", queued);
}

static void cramped(void)
{
	enum { PAGES = 96 * MIB / PAGE };
	int fd = MUST(open("sparse", O_RDWR | O_CREAT | O_TRUNC, 0600));
	static unsigned char cached[PAGES];
	long gone = PAGES;

	MUST(ftruncate(fd, PAGES * PAGE));

	volatile char *pages = mmap(0, PAGES * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);

	madvise((void *)pages, PAGES * PAGE, MADV_RANDOM);
	ready_and_favoured();
	for (int i = 0; i < PAGES; i++)
		pages[i * PAGE];
	MUST(mincore((void *)pages, PAGES * PAGE, cached));
	for (int i = 0; i < PAGES; i++)
		gone -= cached[i] & 1;
	tell("pages", gone);
}

static int listener;
static struct sockaddr_storage address;
static socklen_t address_size = sizeof(address);

static void listen_on(int family)
{
	struct sockaddr_in loopback = {family, 0, {htonl(INADDR_LOOPBACK)}};

	listener = MUST(socket(family, SOCK_STREAM, 0));
	// A Unix socket that is bound to no name is given one.
	MUST(bind(listener, &loopback, family == AF_UNIX ? sizeof(sa_family_t) : sizeof(loopback)));
	MUST(listen(listener, 64));
	MUST(getsockname(listener, (struct sockaddr *)&address, &address_size));
}

static int dial(void)
{
	int fd = MUST(socket(address.ss_family, SOCK_STREAM, 0));

	if (!connect(fd, (struct sockaddr *)&address, address_size))
		return fd;
	close(fd);
	return -1;
}

static void pass(int from, int to)
{
	MUST(write(from, buffer, 1));
	MUST(read(to, buffer, 1));
}

static void connections(void)
{
	listen_on(AF_INET);
	say_and_wait("ready");
	for (int i = 0; i < 220; i++) {
		int client = MUST(dial()), server = MUST(accept(listener, NULL, NULL));

		if (i < 200) {
			close(client);
			close(server);
		}
	}
	for (int i = 0; i < 7; i++)
		MUST(dial());
	((struct sockaddr_in *)&address)->sin_port = htons(1);
	for (int i = 0; i < 50; i++)
		dial();
}

static void paths(void)
{
	double rtt = 0, window = 0;

	listen_on(AF_INET);
	ready_and_favoured();
	for (int i = 0; i < 200; i++) {
		int ends[] = {MUST(dial()), MUST(accept(listener, NULL, NULL))};

		for (int turn = 0; turn < 5; turn++) {
			if (turn % 2)
				nap(0.5 * MS); // the answer carries the ACK
			pass(ends[turn % 2], ends[1 - turn % 2]);
		}
		for (int end = 0; end < 2; end++) {
			struct tcp_info info;
			socklen_t size = sizeof(info);

			MUST(getsockopt(ends[end], IPPROTO_TCP, TCP_INFO, &info, &size));
			rtt += (info.tcpi_rtt + 0.5) / 1e6; // it is rounded down
			window += info.tcpi_snd_cwnd;
		}
		close(ends[0]);
		close(ends[1]);
	}
	tell("rtt", rtt / 400);
	tell("window", window / 400);
}

static void *pour(void *unused)
{
	int fd = MUST(dial());

	for (int i = 0; i < 4; i++)
		MUST(write(fd, buffer, sizeof(buffer)));
	close(fd);
	return unused;
}

static void lossy(void)
{
	int segment = 1000;

	listen_on(AF_INET);
	MUST(setsockopt(listener, IPPROTO_TCP, TCP_MAXSEG, &segment, sizeof(segment)));
	say_and_wait("ready");
	start(pour, "pourer");
	for (int fd = MUST(accept(listener, NULL, NULL)); MUST(read(fd, buffer, sizeof(buffer)));)
		;
}

static void *answer(void *unused)
{
	int fd = MUST(accept(listener, NULL, NULL));
	char byte = 0;

	// It greets first, as some servers do.
	while (write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1)
		nap(10 * MS);
	return unused;
}

static void round_trips(void)
{
	double waited = 0;

	listen_on(AF_UNIX);
	ready_and_favoured();
	start(answer, "server");

	int fd = MUST(dial());

	MUST(read(fd, buffer, 1));
	for (int i = 0; i < 40; i++) {
		TIMED(waited, pass(fd, fd));
		nap(3 * MS);
	}
	tell("waited", waited);
}

static void churn(void)
{
	say_and_wait("ready");
	for (int i = 0; i < 1000; i++) {
		if (!MUST(vfork()))
			_exit(execl(arguments[0], arguments[0], "brief", NULL));
		wait(NULL);
	}
}

static void brief(void)
{
	getppid();
	_exit(0);
}

// A thousand calls a second, for good.
static void steady(void)
{
	ready_and_favoured();
	puts("done");
	fflush(stdout);
	for (double next = now();; sleep_until(next += 10 * MS))
		for (int i = 0; i < 10; i++)
			getppid();
}

int main(int count, char **given)
{
#define SCENE(name)                                                                                \
	if (!strcmp(given[1], #name))                                                              \
	scene = name
	void (*scene)(void) = abort;

	SCENE(calls);
	SCENE(memory);
	SCENE(crowded);
	SCENE(throttled);
	SCENE(locks);
	SCENE(pools);
	SCENE(files);
	SCENE(requests);
	SCENE(cramped);
	SCENE(connections);
	SCENE(paths);
	SCENE(lossy);
	SCENE(round_trips);
	SCENE(churn);
	SCENE(brief);
	SCENE(steady);
	given[1] = given[0];
	arguments = given + 1;
	MUST(pipe(held));
	MUST(pipe(taken));
	scene();
	for (;;)
		say_and_wait("done");
}
