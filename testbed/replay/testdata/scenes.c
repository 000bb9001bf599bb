// The C part of the replay corpus. The first argument names a scene.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int inputs(char **args)
{
	long kernel, device;
	getrandom(&kernel, sizeof kernel, 0);
	read(open("/dev/urandom", O_RDONLY), &device, sizeof device);
	printf("%ld %ld %ld %lx %lx %lx %p %d\n", now(), time(NULL), clock(), kernel, device,
	       *(long *)getauxval(AT_RANDOM), (void *)&kernel, getpid());
	fflush(stdout);
	return sendfile(1, open(args[0], O_RDONLY), NULL, 1000) <= 0;
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *worker(void *number)
{
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	for (int i = 0; i < 3; i++) {
		long until = now() + 7000000 * (long)number;
		pthread_mutex_lock(&lock);
		int result = pthread_cond_timedwait(
			&never, &lock, &(struct timespec){until / 1000000000, until % 1000000000});
		pthread_mutex_unlock(&lock);
		dprintf(1, "%d %d %ld\n", gettid(), result, now());
	}
	return NULL;
}

static int threads(char **args)
{
	pthread_t all[4];
	for (long i = 0; i < 4; i++)
		pthread_create(&all[i], NULL, worker, (void *)(i + 1));
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
	return 0;
}

static volatile sig_atomic_t caught;

static void handle(int number)
{
	caught = number;
}

static int timers(char **args)
{
	struct itimerspec soon = {.it_value.tv_nsec = 20000000};
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
	while (!caught)
		;
	printf("spun until signal %d at %ld\n", caught, now());

	sigset_t set;
	siginfo_t info;
	timer_t timer;
	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	timer_create(CLOCK_MONOTONIC, NULL, &timer);
	timer_settime(timer, 0, &soon, NULL);
	sigwaitinfo(&set, &info);
	printf("timer %d %d at %ld\n", info.si_signo, info.si_code, now());

	struct pollfd ready = {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN};
	long expiries;
	timerfd_settime(ready.fd, 0, &soon, NULL);
	poll(&ready, 1, 60000);
	read(ready.fd, &expiries, sizeof expiries);
	printf("timerfd %ld at %ld\n", expiries, now());
	for (long until = now() + 5000000; now() < until;)
		;
	return 0;
}

// An edge is reported once, and a signalfd is ready only to the task that has the signal.
static int edges(char **args)
{
	int set = epoll_create1(0), ends[2];
	struct epoll_event event = {EPOLLIN | EPOLLET, {.u32 = 7}}, got = {};
	pipe(ends);
	epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event);
	write(ends[1], "x", 1);
	int first = epoll_wait(set, &got, 1, 60000), second = epoll_wait(set, &got, 1, 0);
	printf("%d %d of %u, ", first, second, got.data.u32);

	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	event.data.u32 = 8;
	epoll_ctl(set, EPOLL_CTL_ADD, signalfd(-1, &signals, 0), &event);
	raise(SIGUSR1);
	first = epoll_wait(set, &got, 1, 0);
	printf("%d of %u\n", first, got.data.u32);
	return 0;
}

static int family(char **args)
{
	int ends[2], status;
	long sent;
	pipe(ends);
	pid_t child = fork();
	if (!child) {
		usleep(10000);
		sent = now();
		write(ends[1], &sent, sizeof sent);
		pause();
	}
	read(ends[0], &sent, sizeof sent);
	kill(child, SIGTERM);
	waitpid(child, &status, 0);
	printf("%d sent %ld and got signal %d\n", child, sent, WTERMSIG(status));
	fflush(stdout);
	return raise(SIGUSR1);
}

static void *spawn(void *unused)
{
	for (pthread_t thread;;)
		if (!pthread_create(&thread, NULL, (void *)getpid, NULL))
			pthread_detach(thread);
}

// Each child exits while its threads are starting others.
static int births(char **args)
{
	for (int i = 0; i < 40; i++) {
		if (!fork()) {
			pthread_t thread;
			for (int n = 0; n < 3; n++)
				pthread_create(&thread, NULL, spawn, NULL);
			_exit(0);
		}
		wait(NULL);
	}
	return puts("all reaped") < 0;
}

static int timeout(char **args)
{
	struct sockaddr_in to = {AF_INET, htons(atoi(args[0])), {htonl(INADDR_LOOPBACK)}};
	long ms = atol(args[2]);
	struct timeval patience = {ms / 1000, ms % 1000 * 1000};
	char reply[1000] = "";
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	if (connect(fd, (void *)&to, sizeof to) < 0 ||
	    dprintf(fd, "GET %s HTTP/1.0\r\n\r\n", args[1]) < 0 ||
	    recv(fd, reply, 4, MSG_PEEK) < 0 ||
	    recv(fd, reply, sizeof reply - 1, MSG_WAITALL) < 0) {
		printf("error: %s\n", strerror(errno));
		return 3;
	}
	puts(strstr(reply, "\r\n\r\n") + 4);
	return 0;
}

static int unreplayable(char **args)
{
	char parameters[120] = "";
	printf("io_uring: %ld\n", syscall(SYS_io_uring_setup, 1, parameters));
	return inotify_add_watch(inotify_init(), args[0], IN_MODIFY) < 0;
}

int main(int count, char **args)
{
	static const struct {
		const char *name;
		int (*run)(char **);
	} scenes[] = {{"inputs", inputs},   {"threads", threads},
		      {"timers", timers},   {"edges", edges},
		      {"family", family},   {"births", births},
		      {"timeout", timeout}, {"unreplayable", unreplayable}};
	for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
		if (!strcmp(args[1], scenes[i].name))
			return scenes[i].run(args + 2);
	return 2;
}
