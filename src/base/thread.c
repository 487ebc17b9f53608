#include "base/thread.h"

#include <signal.h>

GThread *pl_thread_new(GThreadFunc function, void *data)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	GThread *thread = g_thread_try_new("probelet", function, data, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}
