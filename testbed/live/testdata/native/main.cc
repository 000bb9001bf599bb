// native SCENE GATE waits for a file, and then prints how long each call of the scene took,
// as seen from inside and from outside.
#include <cstdio>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define KEPT __attribute__((noipa))
#define TIMED(call)                                                                                \
	do {                                                                                       \
		long start = now();                                                                \
		call;                                                                              \
		long outside = now() - start;                                                      \
		printf("call %ld %ld\n", inside, outside);                                         \
	} while (0)

const long MS = 1000000;
__attribute__((section(".probes"))) volatile unsigned short shop_order__start_semaphore,
	shop_order__done_semaphore, shop_tick_semaphore;
static ucontext_t home, away;
static volatile int after;

extern "C" {
extern long inside;
long now(void);
void spin(long ns);

KEPT void work(int id, const char *text, long ns)
{
	spin(ns);
	after++;
}

KEPT void tail(long ns)
{
	spin(ns);
}

KEPT void recurse(int depth)
{
	long start = now();

	spin(MS);
	if (depth)
		TIMED(recurse(depth - 1));
	inside = now() - start;
}

KEPT void yields()
{
	long start = now();

	swapcontext(&away, &home);
	inside = now() - start;
}
}

namespace shop
{
KEPT void checkout(bool fails)
{
	if (fails)
		throw 1;
	spin(2 * MS);
	after++;
}
} // namespace shop

static void coroutine()
{
	TIMED(yields());
}

// Kills the process at the syscall that a uretprobe makes.
static bool confine()
{
	sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 335, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	sock_fprog program = {4, filter};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static void play(const std::string &scene, int i)
{
	static char stack[1 << 16];
	static void (*volatile pointer)(long) = tail;

	if (scene == "work") {
		TIMED(work(-i, "user=ann password=hunter2", i % 10 ? 2 * MS : 6 * MS));
	} else if (scene == "tail") {
		TIMED(tail(2 * MS));
	} else if (scene == "pointer") {
		pointer(MS);
		after++;
	} else if (scene == "library") {
		TIMED(spin(2 * MS));
	} else if (scene == "recurse" && i % 5 == 0) {
		TIMED(recurse(4));
	} else if (scene == "throw") {
		try {
			shop::checkout(true);
		} catch (int) {
			TIMED(shop::checkout(false));
		}
	} else if (scene == "coroutine") {
		getcontext(&away);
		away.uc_stack.ss_sp = stack;
		away.uc_stack.ss_size = sizeof(stack);
		away.uc_link = &home;
		makecontext(&away, coroutine, 0);
		swapcontext(&home, &away);
		spin(2 * MS);
		swapcontext(&home, &away);
	} else if (scene == "markers" && shop_order__start_semaphore &&
		   shop_order__done_semaphore) {
		TIMED(STAP_PROBE3(shop, order__start, -i, "card 4111 1111 1111 1111", 7);
		      spin(2 * MS); STAP_PROBE(shop, order__done));
	} else if (scene == "ticks") {
		STAP_PROBE(shop, tick);
		spin(MS);
	} else if (scene == "sleep") {
		timespec nap = {0, 2 * MS};

		inside = nap.tv_nsec;
		TIMED(syscall(SYS_nanosleep, &nap, 0));
	} else if (scene == "storm") {
		tail(0);
		after++;
	}
}

int main(int, char **argv)
{
	std::string scene = argv[1];

	if (!confine())
		return 1;
	printf("ready\n");
	fflush(stdout);
	while (access(argv[2], F_OK))
		usleep(2000);
	// Two scenes last until the gate is taken away.
	for (int i = 0; scene == "storm" || scene == "pointer" ? !access(argv[2], F_OK) : i < 50;
	     i++)
		play(scene, i);
	return 0;
}
