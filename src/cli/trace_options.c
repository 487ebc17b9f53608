#include "cli/trace_options.h"

#include "spec/calls.h"
#include "spec/event.h"
#include "stream/call_trees.h"

#define AT(member) offsetof(struct pl_trace_settings, member)

static bool set_milliseconds(void *field, const char *argument, GError **error)
{
	char *end;
	double milliseconds = g_ascii_strtod(argument, &end);

	if (end == argument || (*end && strcmp(end, "ms") != 0) || !(milliseconds >= 0 && milliseconds <= 1e12))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a number of milliseconds, such as 10 or 0.5",
			       argument);
	*(u64 *)field = (u64)(milliseconds * 1e6);
	return true;
}

static bool set_preview(void *field, const char *argument, GError **error)
{
	if (!g_ascii_string_to_unsigned(argument, 10, 1, PL_TRACE_MAX_PREVIEW, field, NULL))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a number of bytes from 1 to %d", argument,
			       PL_TRACE_MAX_PREVIEW);
	return true;
}

static bool set_depth(void *field, const char *argument, GError **error)
{
	if (!g_ascii_string_to_unsigned(argument, 10, 1, G_MAXUINT32, field, NULL))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a number of levels, from 1 on", argument);
	return true;
}

/* It takes its place among the -e options, so that a --filter after it cannot end up with another event. */
static bool add_calls(void *field, const char *argument, GError **error)
{
	if (!pl_add_event(field, argument, error))
		return false;
	pl_last_event(field)->follows_calls = true;
	return true;
}

const struct pl_option pl_trace_call_options[] = {
	{ "event", 'e', "LIST", "calls (openat, 'open*', '!futex', %file), scripts and tracepoints", pl_add_event,
	  AT(live.events) },
	{ "filter", 0, "EXPR", "keep only what passes, of the script or tracepoint before it", pl_add_filter,
	  AT(live.events) },
	{ "calls", 0, "FILE:GLOB", "the calls of those functions, as trees; GLOB alone is the kernel's", add_calls,
	  AT(live.events) },
	{ "depth", 0, "LEVELS", "only so many levels of those trees", set_depth, AT(depth) },
	{ "failure", 0, NULL, "only the system calls that fail", pl_set_flag, AT(syscalls.selection.failures_only) },
	{ "duration", 0, "MS", "only the calls and trees that take at least so long", set_milliseconds,
	  AT(syscalls.selection.min_duration) },
	{ "no-syscalls", 0, NULL, "only the other events", pl_set_flag, AT(no_syscalls) },
	{ "paths", 'y', NULL, "add the path or the socket behind each descriptor", pl_set_flag,
	  AT(syscalls.capture.with_paths) },
	{ "preview", 0, "BYTES", "show so much of each buffer; 32 by default", set_preview,
	  AT(syscalls.capture.preview) },
	{ 0 },
};

const struct pl_option pl_trace_print_options[] = {
	{ "summary", 's', NULL, "a table of counts and times, and no lines for calls", pl_set_flag, AT(summary_only) },
	{ "with-summary", 'S', NULL, "the lines, and then the table", pl_set_flag, AT(with_summary) },
	{ "format", 0, "FORMAT", "text, or json for JSON Lines", pl_set_format, AT(text.format) },
	{ "output", 'o', "FILE", "write there, and not to standard output", pl_set_text, AT(output) },
	{ "input", 'i', "FILE", "print what 'probelet trace record' saved", pl_set_text, AT(input) },
	{ 0 },
};

/* A bare word that is nothing else must be a system call. "read" also spells a raw event. */
static bool names_calls(const struct pl_event_spec *spec)
{
	bool is_bare = spec->name_span.offset + spec->name_span.length == spec->span.offset + spec->span.length;

	if (!is_bare || spec->leader || (spec->alias && strcmp(spec->alias, "trace") != 0))
		return false;
	return spec->kind == PL_EVENT_OTHER || (spec->kind == PL_EVENT_GENERIC && pl_call_selection_takes(spec->name));
}

/* As in perf and strace, a '!' holds for the rest of its list. Leaves the other events in @specs. */
static bool take_calls(struct pl_call_selection *selection, GPtrArray *specs, GError **error)
{
	bool is_wanted = true;

	for (guint i = 0; i < specs->len;) {
		const struct pl_event_spec *spec = specs->pdata[i];

		if (!names_calls(spec)) {
			i++;
			continue;
		}
		is_wanted &= spec->name[0] != '!';
		if (!pl_call_selection_add(selection, spec->name + (spec->name[0] == '!'), is_wanted, error))
			return false;
		g_ptr_array_remove_index(specs, i);
	}
	return true;
}

/* With -i, a --calls only selects among the recorded functions. */
static bool take_functions(struct pl_trace_settings *settings, const struct pl_event_request *request, GError **error)
{
	g_autofree char *text =
		g_strconcat(settings->input && pl_calls_lacks_file(request->text) ? "*:" : "", request->text, NULL);
	g_autoptr(GPtrArray) specs = pl_calls_spec_parse(text, error);

	if (!specs)
		return false;
	if (request->filters)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"--filter cannot select among the calls of --calls; use --duration and --depth\n"
			"to filter a function's calls by their arguments, give it as -e uprobe:FILE:FUNCTION or -e kprobe:FUNCTION");
	if (settings->live.config.target.cpus)
		return pl_fail(error, PL_ERROR_USAGE,
			       "--calls must see both ends of a call, on whichever CPU; leave out -C");
	if (!settings->functions)
		settings->functions = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(settings->functions, g_strdup(pl_calls_spec_glob(specs->pdata[0])));
	return true;
}

static bool split_events(struct pl_trace_settings *settings, GError **error)
{
	GArray *events = settings->live.events;

	for (guint i = 0; events && i < events->len; i++) {
		struct pl_event_request *request = &g_array_index(events, struct pl_event_request, i);

		if (!request->text)
			return pl_fail(error, PL_ERROR_USAGE, "--filter must come after the -e that it is for");
		if (request->follows_calls) {
			if (!take_functions(settings, request, error))
				return false;
			if (settings->input)
				g_array_remove_index(events, i--);
			continue;
		}

		g_autoptr(GPtrArray) specs = pl_event_specs_parse(request->text, error);
		guint count = specs ? specs->len : 0;

		if (!specs || !take_calls(&settings->syscalls.selection, specs, error))
			return false;
		if (specs->len == count)
			continue;
		if (request->filters)
			return pl_fail(error, PL_ERROR_USAGE,
				       "--filter is for scripts and tracepoints, and '%s' names system calls\n"
				       "select those with --failure or --duration, or filter a tracepoint such as "
				       "syscalls:sys_enter_write",
				       request->text);
		if (specs->len)
			g_ptr_array_add(settings->texts, (char *)(request->text = pl_event_specs_print(specs)));
		else
			g_array_remove_index(events, i--);
	}
	return true;
}

static bool selects_nothing(const struct pl_call_selection *selection)
{
	for (int abi = 0; abi < PL_ABI_COUNT; abi++)
		for (s32 number = 0; number <= PL_SYSCALL_LIMIT; number++)
			if (pl_call_selection_has(selection, abi, number))
				return false;
	return true;
}

static bool has_other_events(const struct pl_trace_settings *settings)
{
	return settings->live.events && settings->live.events->len;
}

static bool times_calls(const struct pl_trace_settings *settings)
{
	return settings->syscalls.selection.min_duration || settings->summary_only || settings->with_summary;
}

static bool check_no_syscalls(const struct pl_trace_settings *settings, GError **error)
{
	const struct pl_call_selection *selection = &settings->syscalls.selection;
	bool may_have_functions = settings->functions || settings->input;

	if (selection->has_wanted || selection->has_unwanted || selection->failures_only ||
	    (times_calls(settings) && !may_have_functions) || settings->syscalls.capture.with_paths ||
	    settings->syscalls.capture.preview)
		return pl_fail(error, PL_ERROR_USAGE,
			       "--no-syscalls does not go with options that select, decode or count system calls");
	if (settings->input || has_other_events(settings))
		return true;
	return pl_fail(error, PL_ERROR_USAGE,
		       "--no-syscalls leaves nothing to show; add a script or a tracepoint with -e");
}

static bool check_depth(const struct pl_trace_settings *settings, GError **error)
{
	if (!settings->functions && !settings->input)
		return pl_fail(error, PL_ERROR_USAGE, "--depth bounds the trees of --calls, and there is none");
	if (settings->summary_only)
		return pl_fail(error, PL_ERROR_USAGE, "-s counts calls at any depth; with --depth, use -S");
	return true;
}

static bool check_input(const struct pl_trace_settings *settings, char **command, GError **error)
{
	const struct pl_live_options *live = &settings->live;
	struct pl_live_config untouched;

	memset(&untouched, 0, sizeof(untouched));
	untouched.top = live->config.top;
	untouched.loose_options = live->config.loose_options;
	if (*command)
		return pl_fail(error, PL_ERROR_USAGE, "-i prints a recording, and so cannot run '%s'", *command);
	if (has_other_events(settings))
		return pl_fail(error, PL_ERROR_USAGE, "with -i, -e selects only system calls, and '%s' is not one",
			       g_array_index(live->events, struct pl_event_request, 0).text);
	if (live->all || live->user || settings->syscalls.capture.with_paths || settings->syscalls.capture.preview ||
	    memcmp((const char *)&live->config, (const char *)&untouched, sizeof(untouched)) != 0)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"-i shows all that was captured: give options such as -y, -g and -a to 'trace record'\n"
			"with -i, select by -e, -p, -t, --calls, --depth, --failure, --duration and --no-syscalls");
	return true;
}

void pl_trace_settings_note_unused(const struct pl_trace_settings *settings, struct pl_notes *notes)
{
	static const char reason[] = "-s prints no calls; -S does";

	if (settings->summary_only && settings->syscalls.capture.with_paths)
		pl_note_no_effect(notes, "-y", reason);
	if (settings->summary_only && settings->syscalls.capture.preview)
		pl_note_no_effect(notes, "--preview", reason);
	if (settings->summary_only && settings->live.config.stacks && !settings->live.events)
		pl_note_no_effect(notes, "-g", reason);
}

bool pl_trace_settings_settle(struct pl_trace_settings *settings, char **command, GError **error)
{
	settings->texts = g_ptr_array_new_with_free_func(g_free);
	if (!split_events(settings, error))
		return false;
	if (!has_other_events(settings) && !pl_live_options_refuse_unknown(&settings->live, error))
		return false;
	if ((settings->no_syscalls && !check_no_syscalls(settings, error)) ||
	    (settings->depth && !check_depth(settings, error)) ||
	    (settings->input && !check_input(settings, command, error)))
		return false;
	if (selects_nothing(&settings->syscalls.selection))
		return pl_fail(error, PL_ERROR_USAGE, "the -e options exclude every system call that they select");
	if (settings->summary_only && settings->with_summary)
		return pl_fail(error, PL_ERROR_USAGE, "give -s for the table alone, or -S for the lines and the table");
	/* On x86-64, the kernel's probes make these two system calls in the program's name. */
	if (settings->functions && !pl_call_selection_add(&settings->syscalls.selection, "u*probe", false, error))
		return false;
	settings->syscalls.count_only = settings->summary_only;
	settings->syscalls.sends_quick_calls = settings->functions && !settings->summary_only;
	settings->live.config.counts_calls = settings->functions && settings->summary_only;
	settings->live.config.min_call_duration = settings->syscalls.selection.min_duration;
	settings->syscalls.capture.preview = settings->syscalls.capture.preview ?: PL_DEFAULT_PREVIEW;
	settings->live.config.from_execve = !settings->no_syscalls;
	return true;
}

bool pl_trace_settings_check_recordable(const struct pl_trace_settings *settings, GError **error)
{
	if (!settings->functions || (!settings->depth && !settings->syscalls.selection.min_duration))
		return true;
	return pl_fail(error, PL_ERROR_USAGE,
		       "a recording keeps the whole trees of --calls; give %s to 'probelet trace -i'",
		       settings->depth ? "--depth" : "--duration");
}

bool pl_trace_settings_check_recording(const struct pl_trace_settings *settings, const struct pl_catalog *catalog,
				       GError **error)
{
	bool needs_functions = settings->depth || (settings->no_syscalls && times_calls(settings));

	if ((needs_functions || settings->functions) && !pl_catalog_has_calls(catalog, NULL))
		return pl_fail(
			error, PL_ERROR_USAGE,
			"%s has no calls of functions to select or count; make it with 'probelet trace record --calls'",
			settings->input);
	for (guint i = 0; settings->functions && i < settings->functions->len; i++)
		if (!pl_catalog_has_calls(catalog, settings->functions->pdata[i]))
			return pl_fail(
				error, PL_ERROR_USAGE,
				"no function that %s has followed matches '%s'; 'probelet trace -s -i' lists those that were called",
				settings->input, (char *)settings->functions->pdata[i]);
	return true;
}

void pl_trace_settings_free(struct pl_trace_settings *settings)
{
	pl_live_options_clear(&settings->live);
	g_clear_pointer(&settings->texts, g_ptr_array_unref);
	g_clear_pointer(&settings->functions, g_ptr_array_unref);
	g_free(settings);
}
