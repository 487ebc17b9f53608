#include "systrace/capture.h"

#include "systrace/details.h"

#define MAX_STRING 1024
#define MAX_POLLED 16
#define POLLFD_SIZE 8
#define PREVIEW UINT16_MAX
#define OF_FORM 0

/* A size is @bytes and @words longs of the ABI, or else that of the kind's form. A count is the next argument. */
static const struct recipe {
	enum pl_trace_method method;
	u8 moments;
	u16 bytes;
	u8 words;
	u8 unit;
} recipes[PL_ARG_KIND_COUNT] = {
	/* clang-format off */
	[PL_ARG_FD]              = { PL_CAPTURE_FD,       PL_AT_ENTRY,    0, 0, 0 },
	[PL_ARG_DIRFD]           = { PL_CAPTURE_DIRFD,    PL_AT_ENTRY,    0, 0, 0 },
	[PL_ARG_FUTEX_TIMEOUT]   = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    0, 2, 0 },
	[PL_ARG_FUTEX_TIMEOUT64] = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    16, 0, 0 },
	[PL_ARG_ARGV]            = { PL_CAPTURE_ARGV,     PL_AT_ENTRY,    0, 0, 0 },
	[PL_ARG_BUFFER]          = { PL_CAPTURE_COUNTED,  PL_AT_ENTRY,    PREVIEW, 0, 1 },
	[PL_ARG_CLONE_ARGS]      = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_EPOLL_EVENT]     = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_IOVEC]           = { PL_CAPTURE_IOVEC,    PL_AT_ENTRY,    PREVIEW, 0, 0 },
	[PL_ARG_MSGHDR]          = { PL_CAPTURE_MSGHDR,   PL_AT_ENTRY,    PREVIEW, 0, 0 },
	[PL_ARG_OPEN_HOW]        = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_OPTION_VALUE]    = { PL_CAPTURE_COUNTED,  PL_AT_ENTRY,    32, 0, 1 },
	[PL_ARG_PATH]            = { PL_CAPTURE_STRING,   PL_AT_ENTRY,    PL_TRACE_MAX_PATH, 0, 0 },
	[PL_ARG_POLLFDS]         = { PL_CAPTURE_COUNTED,  PL_AT_ENTRY | PL_AT_POSITIVE, MAX_POLLED * POLLFD_SIZE, 0, POLLFD_SIZE },
	[PL_ARG_RLIMIT64]        = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_SIGACTION]       = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    8, 3, 0 },
	[PL_ARG_SIGSET]          = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    8, 0, 0 },
	[PL_ARG_SOCKADDR]        = { PL_CAPTURE_COUNTED,  PL_AT_ENTRY,    PL_TRACE_MAX_ADDRESS, 0, 1 },
	[PL_ARG_STRING]          = { PL_CAPTURE_STRING,   PL_AT_ENTRY,    MAX_STRING, 0, 0 },
	[PL_ARG_TIMESPEC]        = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_TIMESPEC64]      = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_TIMEVAL]         = { PL_CAPTURE_FIXED,    PL_AT_ENTRY,    OF_FORM, 0, 0 },
	[PL_ARG_BUFFER_OUT]      = { PL_CAPTURE_RETURNED, PL_AT_SUCCESS,  PREVIEW, 0, 1 },
	[PL_ARG_FD_PAIR_OUT]     = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  OF_FORM, 0, 0 },
	[PL_ARG_IOVEC_OUT]       = { PL_CAPTURE_IOVEC,    PL_AT_SUCCESS,  PREVIEW, 0, 0 },
	[PL_ARG_MSGHDR_OUT]      = { PL_CAPTURE_MSGHDR,   PL_AT_SUCCESS,  PREVIEW, 0, 0 },
	[PL_ARG_RLIMIT64_OUT]    = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  OF_FORM, 0, 0 },
	[PL_ARG_SIGACTION_OUT]   = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  8, 3, 0 },
	[PL_ARG_SIGSET_OUT]      = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  8, 0, 0 },
	[PL_ARG_SOCKADDR_OUT]    = { PL_CAPTURE_ADDRESS,  PL_AT_SUCCESS,  PL_TRACE_MAX_ADDRESS, 0, 0 },
	[PL_ARG_STRING_OUT]      = { PL_CAPTURE_RETURNED, PL_AT_SUCCESS,  PL_TRACE_MAX_PATH, 0, 1 },
	[PL_ARG_TIMESPEC_OUT]    = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  OF_FORM, 0, 0 },
	[PL_ARG_TIMESPEC64_OUT]  = { PL_CAPTURE_FIXED,    PL_AT_SUCCESS,  OF_FORM, 0, 0 },
	[PL_ARG_WAIT_STATUS_OUT] = { PL_CAPTURE_FIXED,    PL_AT_POSITIVE, 4, 0, 0 },
	/* clang-format on */
};

/* What is the same for all the slots of one plan. */
struct planner {
	const struct pl_syscall *call;
	enum pl_abi abi;
	const struct pl_capture_options *options;
};

/* The lengths of the addresses that a call fills in say how much room there is only until it returns. */
static void plan_rooms(struct pl_trace_plan *plan, const struct planner *planner, unsigned int slot)
{
	const struct pl_trace_capture *how = &plan->slots[slot];

	if (how->method == PL_CAPTURE_ADDRESS) {
		plan->room_count = 1;
		plan->room_slot = how->count_slot;
	} else if (how->method >= PL_CAPTURE_MSGHDR) {
		plan->room_count = how->method == PL_CAPTURE_MMSGHDR ? PL_TRACE_MAX_MESSAGES : 1;
		plan->room_slot = slot;
		plan->room_offset = pl_abi_word_size(planner->abi);
	}
}

static void add_capture(struct pl_trace_plan *plan, const struct planner *planner, unsigned int slot,
			struct pl_trace_capture how, u8 moments)
{
	if ((how.method == PL_CAPTURE_FD || how.method == PL_CAPTURE_DIRFD) && !planner->options->with_paths)
		return;
	if (slot == PL_TRACE_RESULT_SLOT)
		moments = PL_AT_SUCCESS;
	if (how.size == PREVIEW) {
		how.size = planner->options->preview;
		how.flags |= planner->call->classes & PL_CLASS_NET ? PL_CAPTURE_PAYLOAD : 0;
	}
	how.flags |= moments & PL_AT_ENTRY ? 0 : PL_CAPTURE_FILLED;
	if (how.count_slot < PL_SYSCALL_ARGS && planner->call->args[how.count_slot].kind == PL_ARG_ULONG &&
	    pl_abi_word_size(planner->abi) == sizeof(u64))
		how.flags |= PL_CAPTURE_LONG_COUNT;
	plan->slots[slot] = how;
	plan->at_entry |= moments & PL_AT_ENTRY ? 1 << slot : 0;
	plan->at_success |= moments & PL_AT_SUCCESS ? 1 << slot : 0;
	plan->at_positive |= moments & PL_AT_POSITIVE ? 1 << slot : 0;
	plan->at_interrupt |= moments & PL_AT_INTERRUPT ? 1 << slot : 0;
	if (how.flags & PL_CAPTURE_FILLED)
		plan_rooms(plan, planner, slot);
}

static void plan_kind(struct pl_trace_plan *plan, const struct planner *planner, unsigned int slot,
		      enum pl_arg_kind kind)
{
	const struct recipe *recipe = &recipes[kind];
	struct pl_trace_capture how = { .method = recipe->method, .unit = recipe->unit, .count_slot = slot + 1 };

	if (!recipe->method)
		return;
	if (pl_arg_forms[kind])
		how.size = pl_form_size(pl_arg_forms[kind], planner->abi);
	else
		how.size = recipe->bytes + recipe->words * pl_abi_word_size(planner->abi);
	add_capture(plan, planner, slot, how, recipe->moments);
}

static void plan_detail(struct pl_trace_plan *plan, const struct planner *planner, unsigned int slot,
			const struct pl_detail *detail)
{
	static const u8 methods[] = {
		[PL_EXTENT_WHOLE] = PL_CAPTURE_FIXED,	    [PL_EXTENT_COUNTED] = PL_CAPTURE_COUNTED,
		[PL_EXTENT_RETURNED] = PL_CAPTURE_RETURNED, [PL_EXTENT_BITS] = PL_CAPTURE_BITS,
		[PL_EXTENT_POINTED] = PL_CAPTURE_ADDRESS,
	};
	const struct pl_form *form = detail->form;
	struct pl_trace_capture how = {
		.method = form->kind == PL_FORM_STRING ? PL_CAPTURE_STRING : methods[detail->extent],
		.unit = form->kind == PL_FORM_LIST ? pl_form_size(form->element, planner->abi) : 1,
		.count_slot = detail->count_slot,
		.size = pl_form_size(form, planner->abi),
	};

	if (form->kind == PL_FORM_BUFFER || form->kind == PL_FORM_MESSAGES)
		how.size = PREVIEW;
	if (form->kind == PL_FORM_MESSAGES) {
		how.method = PL_CAPTURE_MMSGHDR;
		how.count_slot = detail->extent == PL_EXTENT_RETURNED ? PL_TRACE_RESULT_SLOT : detail->count_slot;
	}
	add_capture(plan, planner, slot, how, detail->moments);
}

/* @operation may be NULL. */
static struct pl_trace_plan plan_call(const struct planner *planner, const struct pl_constant *operation)
{
	const struct pl_syscall *call = planner->call;
	struct pl_trace_plan plan = { 0 };
	struct pl_details details;

	plan.flags |= call->result == PL_ARG_NEVER ? PL_PLAN_NEVER_RETURNS : 0;
	plan.flags |= call->classes & PL_CLASS_FORK ? PL_PLAN_FORKS : 0;
	plan.flags |= call->classes & PL_CLASS_EXEC ? PL_PLAN_EXECS : 0;
	plan.flags |= call->classes & PL_CLASS_TRAMPOLINE ? PL_PLAN_LOSES_NUMBER : 0;
	pl_details_of_operation(&details, call, operation);
	for (unsigned int slot = 0; slot < PL_TRACE_SLOTS; slot++) {
		const struct pl_detail *detail = details.of[slot];

		if (detail && detail->moments)
			plan_detail(&plan, planner, slot, detail);
		else if (detail && detail->form == &pl_form_descriptor)
			plan_kind(&plan, planner, slot, PL_ARG_FD);
		else
			plan_kind(&plan, planner, slot,
				  slot == PL_TRACE_RESULT_SLOT ? call->result : call->args[slot].kind);
	}
	return plan;
}

static bool captures_alike(const struct pl_trace_plan *one, const struct pl_trace_plan *other)
{
	return !memcmp(one->slots, other->slots, sizeof(one->slots));
}

static void plan_operations(struct pl_operation_plans *plans, struct pl_trace_plan *general,
			    const struct planner *planner, struct pl_trace_operation key)
{
	unsigned int slot;
	const struct pl_constants *operations = pl_operations_of(planner->call, &slot);

	for (const struct pl_constant *at = operations ? operations->values : NULL; at && at->name; at++) {
		struct pl_trace_plan special = plan_call(planner, at);

		if (captures_alike(&special, general))
			continue;
		g_assert(plans->count < PL_TRACE_MAX_OPERATIONS);
		key.operation = at->value;
		special.flags = general->flags;
		plans->keys[plans->count] = key;
		plans->plans[plans->count++] = special;
		general->operation_slot = slot;
		general->operation_mask = operations->mask;
	}
}

void pl_trace_plan(struct pl_trace_setup *setup, struct pl_operation_plans *operations,
		   const struct pl_call_selection *selection, const struct pl_capture_options *options)
{
	G_STATIC_ASSERT(PL_TRACE_NUMBERS == PL_SYSCALL_LIMIT && PL_TRACE_ARGS == PL_SYSCALL_ARGS);

	setup->abis[0] = PL_ABI_NATIVE;
	setup->abis[1] = PL_ABI_COMPAT;
	for (size_t i = 0; i < G_N_ELEMENTS(setup->abis); i++) {
		for (s32 number = 0; number <= PL_TRACE_NUMBERS; number++) {
			const struct planner planner = { pl_syscall_by_number(setup->abis[i], number), setup->abis[i],
							 options };
			struct pl_trace_plan *plan = &setup->plans[i][number];

			if (planner.call)
				*plan = plan_call(&planner, NULL);
			if (!pl_call_selection_has(selection, planner.abi, number))
				continue;
			plan->flags |= PL_PLAN_SELECTED;
			if (planner.call)
				plan_operations(operations, plan, &planner,
						(struct pl_trace_operation){ i, number, 0 });
		}
	}
}
