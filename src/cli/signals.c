#include "cli/signals.h"

#include "base/clock.h"
#include "cli/terminal.h"

/* sudo and timeout(1) can each deliver one signal twice. */
#define PATIENCE (2 * PL_SECOND)

static struct pl_live_requests requests;
static u64 first_stop;

static void on_stop(int number, siginfo_t *info, void *context)
{
	if (!requests.stop) {
		first_stop = pl_clock_now();
		requests.command_knows = number == SIGINT && info->si_code == SI_KERNEL;
		requests.stop = number;
	} else if (pl_clock_now() - first_stop > PATIENCE) {
		pl_terminal_give_back();
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void on_snapshot(int number, siginfo_t *info, void *context)
{
	requests.snapshots++;
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that probelet starts. */
static void on_failed_write(int number, siginfo_t *info, void *context)
{
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART };

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

const struct pl_live_requests *pl_take_over_signals(void)
{
	struct sigaction hangup;

	handle(SIGINT, on_stop);
	handle(SIGTERM, on_stop);
	/* nohup is respected. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		handle(SIGHUP, on_stop);
	handle(SIGUSR2, on_snapshot);
	handle(SIGPIPE, on_failed_write);
	handle(SIGXFSZ, on_failed_write);
	/* Were it ignored, the command's exit status would be discarded. */
	signal(SIGCHLD, SIG_DFL);
	return &requests;
}
