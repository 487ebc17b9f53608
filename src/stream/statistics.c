#include "stream/statistics.h"

static const struct {
	const char *name;
	const char *detail;
	const char *sentence; /* what follows the count; NULL where sentence_of() needs more than that */
} kinds[] = {
	[PL_STATISTIC_PROBE_HITS] = { "hits", "nanoseconds", NULL },
	[PL_STATISTIC_SKIPPED_HITS] = { "skipped_hits", NULL, NULL },
	[PL_STATISTIC_CROWDED_HITS] = { "crowded_hits", NULL, NULL },
	[PL_STATISTIC_DROPPED_SAMPLES] = { "dropped_samples", NULL,
					   "samples were dropped by the kernel, although the buffers had room; they count as lost\n"
					   "lower -F, or raise -c" },
	[PL_STATISTIC_MAP_FULL] = { "dropped_updates", "keys", NULL },
	[PL_STATISTIC_MAP_FULL_OR_RANGE] = { "dropped_updates", "keys", NULL },
	[PL_STATISTIC_OUT_OF_RANGE] = { "dropped_updates", NULL, "values above the range of s64 were dropped" },
	[PL_STATISTIC_MISROUTED_RECORDS] = { "misrouted_records", NULL,
					     "records were lost, because their slot has no event; see max_entries and .event" },
	[PL_STATISTIC_CUT_RECORDS] = { "cut_records", NULL,
				       "records were longer than the struct of .type, and were cut" },
	[PL_STATISTIC_UNTIMED_STARTS] = { "untimed_starts", NULL,
					  "starts were not timed, because the kernel had no memory for them" },
	[PL_STATISTIC_UNSTORED_STACKS] = { "unstored_stacks", NULL,
					   "stacks could not be stored, and show as such: there were too many different ones, or a buffer was full (see -m)" },
	[PL_STATISTIC_UNREAD_ARGUMENTS] = { "unread_arguments", NULL,
					    "reads of a system call's string or buffer failed, and left its __NAME_val field empty" },
	[PL_STATISTIC_CUT_ARGUMENTS] = { "cut_arguments", "bytes", NULL },
	[PL_STATISTIC_MISSED_CALLS] = { "missed_calls", NULL,
					"system calls were missed, because the kernel had no memory to track them" },
	[PL_STATISTIC_LOST_TASK_RECORDS] = { "lost_task_records", NULL,
					     "records of tasks and mappings were lost, so names may be missing or out of date\n"
					     "give each CPU larger buffers with -m" },
	[PL_STATISTIC_UNRETURNED_CALLS] = { "unreturned_calls", NULL,
					    "of the calls showed no return: an exception, a longjmp, an exit or a tail call left them, or they still ran at the end" },
	[PL_STATISTIC_UNSEEN_RETURNS] = { "unseen_returns", NULL,
					  "of the returns were not seen: only the kernel's return probe would have, and it might break that program or was 64 calls deep\n"
					  "trace that program itself, or accept the risk with --unsafe" },
	[PL_STATISTIC_UNPROBED_PROCESSES] = { "unprobed_processes", NULL,
					      "processes ran without the user probes, because the target's program showed no sign that it starts any\n"
					      "to follow them, trace a shell that starts the program" },
	[PL_STATISTIC_UNREADABLE_HITS] = { "unreadable_hits", NULL, NULL },
	[PL_STATISTIC_UNREADABLE_KEYS] = { "unreadable_keys", NULL,
					   "updates were dropped, because their key pointed to memory that could not be read" },
	[PL_STATISTIC_UNRAISED_SEMAPHORES] = { "unraised_semaphores", NULL,
					       "USDT semaphores could not be raised as a process started, so their probes did not fire there\n"
					       "attach with -p once it runs" },
	[PL_STATISTIC_SKIPPED_DUMPS] = { "skipped_dumps", NULL,
					 "intervals passed without the maps, because probelet was stopped, or giving those takes too long; raise --interval" },
	[PL_STATISTIC_UNSAVED_ROWS] = { "unsaved_rows", NULL, "rows of maps were left out, to keep to --max-size" },
	[PL_STATISTIC_TRUNCATED_STACKS] = { "truncated_stacks", NULL,
					    "of the user stacks could not be followed to the end, and show [truncated] there" },
	[PL_STATISTIC_UNREAD_PYTHON_STACKS] = { "unread_python_stacks", NULL,
						"of the stacks in Python have only native frames: probelet had not noticed the interpreter yet, caught it between two frames, or could not use BPF" },
	[PL_STATISTIC_ADDED_ROWS] = { "added_rows", NULL,
				      "rows turned out to have the stack of another row, and their values were added to its own\n"
				      "if the values are no counts, use STATS, or give the script the term call-graph=fp" },
	[PL_STATISTIC_UNREADABLE_VALUES] = { "unreadable_values", NULL,
					     "reads of a string or an address failed: it shows as (unreadable) or ::, and equals nothing\n"
					     "a probe cannot read a page that is not in memory; a system call's exit usually can, but not that of execve" },
	[PL_STATISTIC_OUTGROWN_HOLDS] = { "outgrown_holds", NULL,
					  "of the holds were kept before the script decided, because they had delayed the output by 5 s or 32 MiB" },
	[PL_STATISTIC_UNENDED_HOLDS] = { "unended_holds", NULL,
					 "of the holds were kept because nothing ended them: their thread or the run ended, or their call did not return" },
	[PL_STATISTIC_LOST_HOLD_MARKS] = { "lost_hold_marks", NULL,
					   "beginnings and ends of holds were lost, so those holds were kept\n"
					   "give each CPU a larger buffer with -m; idle tasks and those outside the pid namespace cannot be held" },
};

void pl_statistics_add(GArray *statistics, struct pl_statistic statistic)
{
	if (statistic.count || statistic.kind == PL_STATISTIC_PROBE_HITS)
		g_array_append_val(statistics, statistic);
}

const char *pl_statistic_kind_name(enum pl_statistic_kind kind)
{
	return kinds[kind].name;
}

const char *pl_statistic_detail_name(enum pl_statistic_kind kind)
{
	return kinds[kind].detail;
}

static char *sentence_of(const struct pl_statistic *statistic)
{
	u64 count = statistic->count, detail = statistic->detail;
	const char *name = statistic->name ?: "a probe";
	const char *hits = count == 1 ? "hit" : "hits";

	switch (statistic->kind) {
	case PL_STATISTIC_PROBE_HITS:
		return g_strdup_printf("%" PRIu64 " hits, %" PRIu64 " ns a hit", count, count ? detail / count : 0);
	case PL_STATISTIC_SKIPPED_HITS:
		return g_strdup_printf("the kernel skipped %" PRIu64
				       " %s of %s, because that CPU was busy with another probe or with a map\n"
				       "skipped hits count as lost, though they may all be other tasks'",
				       count, hits, name);
	case PL_STATISTIC_CROWDED_HITS:
		return g_strdup_printf(
			"%s missed %" PRIu64
			" %s, because too many calls were in progress at once; missed hits count as lost",
			name, count, hits);
	case PL_STATISTIC_UNREADABLE_HITS:
		return g_strdup_printf(
			"%s missed %" PRIu64
			" %s, because an argument could not be read, or a pointer could not be followed; missed hits count as lost",
			name, count, hits);
	case PL_STATISTIC_MAP_FULL:
		return g_strdup_printf("%" PRIu64 " updates were dropped, because it is full at %" PRIu64
				       " keys; declare it with more",
				       count, detail);
	case PL_STATISTIC_MAP_FULL_OR_RANGE:
		return g_strdup_printf("%" PRIu64 " updates were dropped, because it is full at %" PRIu64
				       " keys or a value is above the range of s64; declare it with more",
				       count, detail);
	case PL_STATISTIC_CUT_ARGUMENTS:
		return g_strdup_printf("%" PRIu64
				       " of the system calls' strings were cut: filters and scripts see only %" PRIu64
				       " bytes of a __NAME_val field",
				       count, detail);
	default:
		return g_strdup_printf("%" PRIu64 " %s", count, kinds[statistic->kind].sentence);
	}
}

char *pl_statistic_text(const struct pl_statistic *statistic)
{
	g_autofree char *sentence = sentence_of(statistic);

	if (!statistic->script || !statistic->name)
		return g_steal_pointer(&sentence);
	if (statistic->kind == PL_STATISTIC_PROBE_HITS)
		return g_strdup_printf("%s: %s: %s", statistic->script, statistic->name, sentence);
	return g_strdup_printf("%s: '%s': %s", statistic->script, statistic->name, sentence);
}

u64 pl_statistics_total(const GArray *statistics, enum pl_statistic_kind kind)
{
	u64 total = 0;

	for (guint i = 0; statistics && i < statistics->len; i++) {
		const struct pl_statistic *statistic = &g_array_index(statistics, struct pl_statistic, i);

		if (strcmp(kinds[statistic->kind].name, kinds[kind].name) == 0)
			total += statistic->count;
	}
	return total;
}

void pl_statistics_say(const GArray *statistics, struct pl_notes *notes)
{
	bool has_costs = false;

	for (guint i = 0; statistics && i < statistics->len; i++) {
		const struct pl_statistic *statistic = &g_array_index(statistics, struct pl_statistic, i);
		g_autofree char *text = pl_statistic_text(statistic);

		pl_say(notes, "%s", text);
		has_costs |= statistic->kind == PL_STATISTIC_PROBE_HITS;
	}
	if (has_costs)
		pl_note(notes,
			"those times leave out the kernel's way to the probe; a user probe's trap adds 1 to 5 us");
}
