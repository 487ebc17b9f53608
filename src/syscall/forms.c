#include "syscall/forms.h"

#include "syscall/table.h"

const struct pl_form *const pl_arg_forms[PL_ARG_KIND_COUNT] = {
	[PL_ARG_CLONE_ARGS] = &pl_form_clone_args,     [PL_ARG_EPOLL_EVENT] = &pl_form_epoll_event,
	[PL_ARG_OPEN_HOW] = &pl_form_open_how,	       [PL_ARG_RLIMIT64] = &pl_form_rlimit64,
	[PL_ARG_TIMESPEC] = &pl_form_timespec,	       [PL_ARG_TIMESPEC64] = &pl_form_timespec64,
	[PL_ARG_TIMEVAL] = &pl_form_timeval,	       [PL_ARG_FD_PAIR_OUT] = &pl_form_descriptor_pair,
	[PL_ARG_RLIMIT64_OUT] = &pl_form_rlimit64,     [PL_ARG_TIMESPEC_OUT] = &pl_form_timespec,
	[PL_ARG_TIMESPEC64_OUT] = &pl_form_timespec64,
};

size_t pl_form_size(const struct pl_form *form, enum pl_abi abi)
{
	form = pl_form_in(form, abi);

	size_t size = form->sizes[pl_abi_word_size(abi) == 4];

	if (form->kind == PL_FORM_LIST)
		return size * pl_form_size(form->element, abi);
	if (form->kind == PL_FORM_STRUCT)
		for (const struct pl_form_member *member = form->members; member->form; member++)
			size += pl_form_size(member->form, abi);
	return size;
}
