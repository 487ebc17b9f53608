#include "systrace/selection.h"

#include "base/glob.h"
#include "trace_events.h"

static const struct {
	const char *name;
	enum pl_syscall_class bit;
} classes[] = {
	{ "%file", PL_CLASS_FILE },	{ "%desc", PL_CLASS_DESC },	  { "%net", PL_CLASS_NET },
	{ "%network", PL_CLASS_NET },	{ "%process", PL_CLASS_PROCESS }, { "%signal", PL_CLASS_SIGNAL },
	{ "%memory", PL_CLASS_MEMORY }, { "%ipc", PL_CLASS_IPC },	  { "%creds", PL_CLASS_CREDS },
	{ "%clock", PL_CLASS_CLOCK },	{ "%stat", PL_CLASS_STAT },
};

bool pl_call_selection_takes(const char *word)
{
	for (int abi = 0; abi < PL_ABI_COUNT; abi++)
		if (pl_syscall_by_name(abi, word))
			return true;
	return strpbrk(word, "!%*?[");
}

static unsigned int class_called(const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
		if (g_str_equal(classes[i].name, word))
			return classes[i].bit;
	return 0;
}

static bool fail_unknown(const char *word, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = word };

	if (*word == '%') {
		g_autoptr(GString) names = g_string_new(NULL);

		for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
			g_string_append_printf(names, " %s", classes[i].name);
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a class of system calls; the classes are%s", word,
			       names->str);
	}

	g_autofree char *as_class = g_strconcat("%", word, NULL);

	if (class_called(as_class))
		return pl_fail(error, PL_ERROR_USAGE, "no system call matches '%s'; the class is written %s", word,
			       as_class);
	pl_syscall_offer_names(&nearest);
	return pl_fail(error, PL_ERROR_USAGE, "no system call matches '%s'%s", word, pl_nearest_hint(&nearest));
}

bool pl_call_selection_add(struct pl_call_selection *selection, const char *word, bool is_wanted, GError **error)
{
	unsigned int class = class_called(word);
	bool found = false;

	for (int abi = 0; abi < PL_ABI_COUNT; abi++) {
		const struct pl_syscall *named = pl_syscall_by_name(abi, word);
		bool *marks = is_wanted ? selection->wanted[abi] : selection->unwanted[abi];

		for (int number = 0; number < PL_SYSCALL_LIMIT; number++) {
			const struct pl_syscall *call = pl_syscall_by_number(abi, number);

			if (call &&
			    (call == named || call->classes & class || pl_glob_match_string(word, call->name))) {
				marks[number] = true;
				found = true;
			}
		}
	}
	selection->has_wanted |= is_wanted;
	selection->has_unwanted |= !is_wanted;
	if (!found)
		return fail_unknown(word, error);
	return true;
}

bool pl_call_selection_has(const struct pl_call_selection *selection, enum pl_abi abi, s32 number)
{
	if ((u32)number >= PL_SYSCALL_LIMIT)
		return !selection->has_wanted;
	return (!selection->has_wanted || selection->wanted[abi][number]) && !selection->unwanted[abi][number];
}

bool pl_call_selection_keeps(const struct pl_call_selection *selection, const struct pl_traced_call *call)
{
	if (selection->failures_only && !(call->end && pl_trace_is_error(call->result)))
		return false;
	if (selection->min_duration &&
	    !(call->start && call->end && call->end - call->start >= selection->min_duration))
		return false;
	return pl_call_selection_has(selection, call->abi, call->number);
}
