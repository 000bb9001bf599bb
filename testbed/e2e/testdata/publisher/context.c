// The thread context of OTEP 4947, in a file of its own so that it can be built
// into a program or a library, with each model of thread-local storage.
__thread void *otel_thread_ctx_v1;

void attach(void *record)
{
	otel_thread_ctx_v1 = record;
}
