/* Signals, sets of them, and how tasks end. */
#include <sys/wait.h>

#include "systrace/decoder.h"

void pl_write_signal_set(struct pl_decoder *decoder, u64 set)
{
	if (!decoder->as_json && __builtin_popcountll(set) > 32) {
		pl_put_char(decoder->out, '~');
		set = ~set;
	}
	pl_write_open(decoder, '[');
	for (; set; set &= set - 1) {
		pl_write_next(decoder);
		pl_write_signal(decoder, __builtin_ctzll(set) + 1);
	}
	pl_write_close(decoder, ']');
}

void pl_write_wait_status(struct pl_decoder *decoder, u32 status)
{
	pl_write_open(decoder, '{');
	if (WIFEXITED(status)) {
		pl_put_unsigned(pl_write_key(decoder, "exited"), WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		pl_put_text(pl_write_key(decoder, "continued"), "true");
	} else {
		pl_write_key(decoder, WIFSTOPPED(status) ? "stopped" : "killed");
		pl_write_signal(decoder, (s32)(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status)));
		if (WCOREDUMP(status))
			pl_put_text(pl_write_key(decoder, "core_dumped"), "true");
	}
	pl_write_close(decoder, '}');
}

/* These events are rare enough to find their fields by name each time. */
static u64 field_of(const struct pl_sample *sample, const char *name)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_members walk;

	for (pl_members_start(&walk, fields.type); pl_members_next(&walk);) {
		if (g_str_equal(walk.member.name, name) && pl_type_is_integer(walk.member.type)) {
			struct pl_value value = pl_value_member(&fields, &walk.member);

			return pl_value_int(&value);
		}
	}
	return 0;
}

static bool is_fault(s32 signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE || signal == SIGTRAP ||
	       signal == SIGSYS;
}

/* The start of siginfo's union is an address, or else a pid and a uid; the code says which. */
static void write_signal_details(struct pl_decoder *decoder, s32 signal, s32 code, u64 origin, s32 status)
{
	bool is_specific = code > 0 && code != SI_KERNEL;
	bool is_from_child = is_specific && signal == SIGCHLD;
	const struct pl_constants *codes = &pl_signal_codes;

	if (is_from_child)
		codes = &pl_child_codes;
	else if (is_specific && signal == SIGSEGV)
		codes = &pl_segv_codes;
	pl_write_key(decoder, "code");
	pl_write_constants(decoder, codes, (u32)code);
	if (is_specific && is_fault(signal)) {
		pl_write_key(decoder, "addr");
		pl_write_pointer(decoder, origin);
	} else if (is_from_child || code == SI_USER || code == SI_TKILL || code == SI_QUEUE || code == SI_MESGQ) {
		pl_put_signed(pl_write_key(decoder, "pid"), (s32)origin);
		pl_put_unsigned(pl_write_key(decoder, "uid"), origin >> 32);
	}
	if (is_from_child)
		pl_put_signed(pl_write_key(decoder, "status"), status);
}

void pl_write_signal_info(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	s32 signal = (s32)pl_take_u32(&bytes);

	pl_take_u32(&bytes); /* si_errno */

	s32 code = (s32)pl_take_u32(&bytes);

	pl_take(&bytes, decoder->is_narrow ? 0 : sizeof(u32));

	u64 origin = pl_take_u64(&bytes);

	if (decoder->is_narrow && is_fault(signal) && code > 0)
		origin = (u32)origin;
	pl_write_open(decoder, '{');
	pl_write_member(decoder, "signal", &pl_form_signal, signal);
	/* That is how waitid() says that no child was ready. */
	if (signal)
		write_signal_details(decoder, signal, code, origin, (s32)pl_take_u32(&bytes));
	pl_write_close(decoder, '}');
}

static void show_signal(struct pl_buffer *out, const struct pl_sample *sample, bool as_json)
{
	struct pl_decoder decoder = { .out = out, .as_json = as_json };
	s32 signal = (s32)field_of(sample, "number");

	if (as_json) {
		pl_write_open(&decoder, '{');
		pl_write_key(&decoder, "signal");
	}
	pl_write_signal(&decoder, signal);
	if (!as_json)
		pl_put_text(out, " {");
	write_signal_details(&decoder, signal, (s32)field_of(sample, "code"), field_of(sample, "origin"),
			     (s32)field_of(sample, "status"));
	pl_write_close(&decoder, '}');
}

static void show_task_exit(struct pl_buffer *out, const struct pl_sample *sample, bool as_json)
{
	struct pl_decoder decoder = { .out = out, .as_json = as_json };
	u32 status = field_of(sample, "status");

	if (as_json) {
		pl_write_wait_status(&decoder, status);
	} else if (WIFEXITED(status)) {
		pl_put_text(out, "exited with ");
		pl_put_unsigned(out, WEXITSTATUS(status));
	} else {
		pl_put_text(out, "killed by ");
		pl_write_signal(&decoder, (s32)WTERMSIG(status));
		if (WCOREDUMP(status))
			pl_put_text(out, " (core dumped)");
	}
}

void pl_show_task_event(struct pl_buffer *out, enum pl_trace_event kind, const struct pl_sample *sample, bool as_json)
{
	if (kind == PL_TRACE_SIGNAL)
		show_signal(out, sample, as_json);
	else
		show_task_exit(out, sample, as_json);
}
