#include "systrace/capture.h"

#include <sys/epoll.h>

#define MAX_STRING 1024
#define MAX_ADDRESS 128
#define MAX_POLLED 16
#define POLLFD_SIZE 8
#define PREVIEW UINT16_MAX
/* Packed on some architectures, and then also for their 32-bit ABI. */
#define EPOLL_EVENT_SIZE sizeof(struct epoll_event)

enum moment {
	ENTRY = 1 << 0,
	SUCCESS = 1 << 1,
	POSITIVE = 1 << 2,
};

/* A size is @bytes, and @words longs of the ABI. */
static const struct recipe {
	enum pl_trace_method method;
	u8 moments;
	u16 bytes;
	u8 words;
	u8 unit;
} recipes[PL_ARG_KIND_COUNT] = {
	/* clang-format off */
	[PL_ARG_FD]              = { PL_CAPTURE_FD,       ENTRY,            0,                        0, 0 },
	[PL_ARG_DIRFD]           = { PL_CAPTURE_DIRFD,    ENTRY,            0,                        0, 0 },
	[PL_ARG_FUTEX_TIMEOUT]   = { PL_CAPTURE_FIXED,    ENTRY,            0,                        2, 0 },
	[PL_ARG_FUTEX_TIMEOUT64] = { PL_CAPTURE_FIXED,    ENTRY,            16,                       0, 0 },
	[PL_ARG_ARGV]            = { PL_CAPTURE_ARGV,     ENTRY,            0,                        0, 0 },
	[PL_ARG_BUFFER]          = { PL_CAPTURE_COUNTED,  ENTRY,            PREVIEW,                  0, 1 },
	[PL_ARG_CLONE_ARGS]      = { PL_CAPTURE_FIXED,    ENTRY,            64,                       0, 0 },
	[PL_ARG_EPOLL_EVENT]     = { PL_CAPTURE_FIXED,    ENTRY,            EPOLL_EVENT_SIZE,         0, 0 },
	[PL_ARG_IOVEC]           = { PL_CAPTURE_IOVEC,    ENTRY,            PREVIEW,                  0, 0 },
	[PL_ARG_MSGHDR]          = { PL_CAPTURE_MSGHDR,   ENTRY,            PREVIEW,                  0, 0 },
	[PL_ARG_OPEN_HOW]        = { PL_CAPTURE_FIXED,    ENTRY,            24,                       0, 0 },
	[PL_ARG_OPTION_VALUE]    = { PL_CAPTURE_COUNTED,  ENTRY,            32,                       0, 1 },
	[PL_ARG_PATH]            = { PL_CAPTURE_STRING,   ENTRY,            PL_TRACE_MAX_PATH,        0, 0 },
	[PL_ARG_POLLFDS]         = { PL_CAPTURE_COUNTED,  ENTRY | POSITIVE, MAX_POLLED * POLLFD_SIZE, 0, POLLFD_SIZE },
	[PL_ARG_RLIMIT64]        = { PL_CAPTURE_FIXED,    ENTRY,            16,                       0, 0 },
	[PL_ARG_SIGACTION]       = { PL_CAPTURE_FIXED,    ENTRY,            8,                        3, 0 },
	[PL_ARG_SIGSET]          = { PL_CAPTURE_FIXED,    ENTRY,            8,                        0, 0 },
	[PL_ARG_SOCKADDR]        = { PL_CAPTURE_COUNTED,  ENTRY,            MAX_ADDRESS,              0, 1 },
	[PL_ARG_STRING]          = { PL_CAPTURE_STRING,   ENTRY,            MAX_STRING,               0, 0 },
	[PL_ARG_TIMESPEC]        = { PL_CAPTURE_FIXED,    ENTRY,            0,                        2, 0 },
	[PL_ARG_TIMESPEC64]      = { PL_CAPTURE_FIXED,    ENTRY,            16,                       0, 0 },
	[PL_ARG_TIMEVAL]         = { PL_CAPTURE_FIXED,    ENTRY,            0,                        2, 0 },
	[PL_ARG_BUFFER_OUT]      = { PL_CAPTURE_RETURNED, SUCCESS,          PREVIEW,                  0, 1 },
	[PL_ARG_FD_PAIR_OUT]     = { PL_CAPTURE_FIXED,    SUCCESS,          8,                        0, 0 },
	[PL_ARG_IOVEC_OUT]       = { PL_CAPTURE_IOVEC,    SUCCESS,          PREVIEW,                  0, 0 },
	[PL_ARG_MSGHDR_OUT]      = { PL_CAPTURE_MSGHDR,   SUCCESS,          PREVIEW,                  0, 0 },
	[PL_ARG_RLIMIT64_OUT]    = { PL_CAPTURE_FIXED,    SUCCESS,          16,                       0, 0 },
	[PL_ARG_SIGACTION_OUT]   = { PL_CAPTURE_FIXED,    SUCCESS,          8,                        3, 0 },
	[PL_ARG_SIGSET_OUT]      = { PL_CAPTURE_FIXED,    SUCCESS,          8,                        0, 0 },
	[PL_ARG_SOCKADDR_OUT]    = { PL_CAPTURE_ADDRESS,  SUCCESS,          MAX_ADDRESS,              0, 0 },
	[PL_ARG_STRING_OUT]      = { PL_CAPTURE_RETURNED, SUCCESS,          PL_TRACE_MAX_PATH,        0, 1 },
	[PL_ARG_TIMESPEC_OUT]    = { PL_CAPTURE_FIXED,    SUCCESS,          0,                        2, 0 },
	[PL_ARG_TIMESPEC64_OUT]  = { PL_CAPTURE_FIXED,    SUCCESS,          16,                       0, 0 },
	[PL_ARG_WAIT_STATUS_OUT] = { PL_CAPTURE_FIXED,    POSITIVE,         4,                        0, 0 },
	/* clang-format on */
};

static void plan_slot(struct pl_trace_plan *plan, unsigned int slot, enum pl_arg_kind kind, enum pl_abi abi,
		      const struct pl_capture_options *options)
{
	const struct recipe *recipe = &recipes[kind];
	u16 size = recipe->bytes == PREVIEW ? options->preview : recipe->bytes + recipe->words * pl_abi_word_size(abi);
	u8 moments = slot == PL_TRACE_RESULT_SLOT ? SUCCESS : recipe->moments;

	if (!recipe->method || ((kind == PL_ARG_FD || kind == PL_ARG_DIRFD) && !options->with_paths))
		return;
	plan->slots[slot] = (struct pl_trace_capture){ recipe->method, recipe->unit, size };
	plan->at_entry |= moments & ENTRY ? 1 << slot : 0;
	plan->at_success |= moments & SUCCESS ? 1 << slot : 0;
	plan->at_positive |= moments & POSITIVE ? 1 << slot : 0;
}

static void plan_call(struct pl_trace_plan *plan, const struct pl_syscall *call, enum pl_abi abi,
		      const struct pl_capture_options *options)
{
	plan->flags |= call->result == PL_ARG_NEVER ? PL_PLAN_NEVER_RETURNS : 0;
	plan->flags |= call->classes & PL_CLASS_FORK ? PL_PLAN_FORKS : 0;
	plan->flags |= call->classes & PL_CLASS_EXEC ? PL_PLAN_EXECS : 0;
	for (unsigned int slot = 0; slot < pl_syscall_arg_count(call); slot++)
		plan_slot(plan, slot, call->args[slot].kind, abi, options);
	plan_slot(plan, PL_TRACE_RESULT_SLOT, call->result, abi, options);
}

void pl_trace_plan(struct pl_trace_setup *setup, const struct pl_call_selection *selection,
		   const struct pl_capture_options *options)
{
	G_STATIC_ASSERT(PL_TRACE_NUMBERS == PL_SYSCALL_LIMIT && PL_TRACE_ARGS == PL_SYSCALL_ARGS);

	setup->abis[0] = PL_ABI_NATIVE;
	setup->abis[1] = PL_ABI_COMPAT;
	for (size_t i = 0; i < G_N_ELEMENTS(setup->abis); i++) {
		enum pl_abi abi = setup->abis[i];

		for (s32 number = 0; number <= PL_TRACE_NUMBERS; number++) {
			const struct pl_syscall *call = pl_syscall_by_number(abi, number);

			if (pl_call_selection_has(selection, abi, number))
				setup->plans[i][number].flags = PL_PLAN_SELECTED;
			if (call)
				plan_call(&setup->plans[i][number], call, abi, options);
		}
	}
}
