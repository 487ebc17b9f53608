#include "systrace/show.h"

#include "systrace/decoder.h"

static const struct pl_syscall unknown_call = {
	.result = PL_ARG_LONG,
	.args = { { "arg0", PL_ARG_HEX },
		  { "arg1", PL_ARG_HEX },
		  { "arg2", PL_ARG_HEX },
		  { "arg3", PL_ARG_HEX },
		  { "arg4", PL_ARG_HEX },
		  { "arg5", PL_ARG_HEX } },
};

/* Room for a decoder's parts, which are not cleared for each call. */
struct part_room {
	struct pl_part latest[PL_TRACE_NETLINK_SLOT + 1];
	struct pl_part earlier[PL_TRACE_NETLINK_SLOT + 1];
};

/* Returns the slots that it filled. A second reading replaces the first, unless it failed. */
static u8 gather_parts(struct pl_decoder *decoder, struct pl_cursor data)
{
	u8 filled = 0;

	while (pl_cursor_left(&data)) {
		struct pl_part part = pl_take_captured(&data);

		if (!part.exists || part.slot > PL_TRACE_NETLINK_SLOT)
			break;

		bool is_second = decoder->present & 1 << part.slot;

		if (is_second && part.flags & PL_PART_UNREADABLE && !pl_cursor_left(&part.bytes))
			continue;
		decoder->earlier_parts[part.slot] = is_second ? decoder->parts[part.slot] : (struct pl_part){ 0 };
		decoder->parts[part.slot] = part;
		decoder->present |= 1 << part.slot;
		filled |= 1 << part.slot;
	}
	return filled;
}

static void start(struct pl_decoder *decoder, struct pl_buffer *out, const struct pl_traced_call *call,
		  struct part_room *room)
{
	*decoder = (struct pl_decoder){ .out = out,
					.is_narrow = pl_abi_word_size(call->abi) == 4,
					.abi = call->abi,
					.call = call,
					.parts = room->latest,
					.earlier_parts = room->earlier };
	gather_parts(decoder, call->entry_data);
	decoder->from_exit = gather_parts(decoder, call->exit_data);
	if (decoder->present & 1 << PL_TRACE_NETLINK_SLOT) {
		struct pl_cursor bytes = decoder->parts[PL_TRACE_NETLINK_SLOT].bytes;

		decoder->netlink.protocol = pl_take_u16(&bytes);
		decoder->netlink.preview = pl_take_u16(&bytes);
	}
}

static const struct pl_syscall *syscall_of(const struct pl_traced_call *call)
{
	return call->syscall ?: &unknown_call;
}

static void find_details(struct pl_details *details, const struct pl_traced_call *call)
{
	pl_details_of_call(details, syscall_of(call), call->has_args ? call->args : NULL);
}

static const char *slot_name(const struct pl_decoder *decoder)
{
	return decoder->slot == PL_TRACE_RESULT_SLOT ? "result" : syscall_of(decoder->call)->args[decoder->slot].name;
}

static enum pl_arg_kind slot_kind(const struct pl_decoder *decoder)
{
	const struct pl_syscall *syscall = syscall_of(decoder->call);

	return decoder->slot == PL_TRACE_RESULT_SLOT ? syscall->result : syscall->args[decoder->slot].kind;
}

static bool is_descriptor(enum pl_arg_kind kind, const struct pl_form *form)
{
	return kind == PL_ARG_FD || kind == PL_ARG_DIRFD || (form && form->kind == PL_FORM_DESCRIPTOR);
}

/* Without the entry, there is only the memory that the exit brought. */
static bool knows_field(const struct pl_decoder *decoder, enum pl_arg_kind kind)
{
	if (!decoder->call->has_args && (kind < PL_ARG_FIRST_MEMORY || !(decoder->present & 1 << decoder->slot)))
		return false;
	return pl_has_field(decoder, kind);
}

/* The form of the slot at hand, if it has one and there is something to show by it. */
static const struct pl_form *known_form(const struct pl_decoder *decoder, const struct pl_details *details)
{
	const struct pl_traced_call *call = decoder->call;

	if (details->ignored & 1 << decoder->slot ||
	    (decoder->slot == PL_TRACE_RESULT_SLOT && (!call->end || pl_trace_is_error(call->result))))
		return NULL;

	const struct pl_form *form = pl_form_of_slot(decoder, slot_kind(decoder), details->of[decoder->slot]);

	return form && (call->has_args || form->kind >= PL_FORM_FIRST_COMPOUND) ? form : NULL;
}

void pl_show_arguments(struct pl_buffer *out, const struct pl_traced_call *call, bool only_from_exit)
{
	const struct pl_syscall_arg *args = syscall_of(call)->args;
	struct part_room room;
	struct pl_decoder decoder;
	struct pl_details details;

	start(&decoder, out, call, &room);
	find_details(&details, call);

	u8 slots = (only_from_exit ? decoder.from_exit : UINT8_MAX) & ~details.ignored;

	for (unsigned int slot = 0; slot < PL_SYSCALL_ARGS && args[slot].name; slot++) {
		decoder.slot = slot;

		const struct pl_form *form = known_form(&decoder, &details);

		if (!(slots & 1 << slot) || (!form && !knows_field(&decoder, args[slot].kind)))
			continue;
		pl_write_key(&decoder, args[slot].name);
		if (form)
			pl_write_decoded(&decoder, form, details.of[slot]);
		else
			pl_write_field(&decoder, args[slot].kind);
	}
}

static void put_error(struct pl_buffer *out, int number)
{
	const char *text;
	const char *name = pl_errno_name(number, &text);

	if (!name) {
		pl_put_format(out, "-1 (error %d)", number);
		return;
	}
	pl_put_text(out, "-1 ");
	pl_put_text(out, name);
	pl_put_text(out, " (");
	pl_put_text(out, text);
	pl_put_char(out, ')');
}

static void put_success(struct pl_buffer *out, const struct pl_traced_call *call)
{
	struct part_room room;
	struct pl_decoder decoder;
	struct pl_details details;

	start(&decoder, out, call, &room);
	find_details(&details, call);
	decoder.slot = PL_TRACE_RESULT_SLOT;

	const struct pl_form *form = known_form(&decoder, &details);

	if (!form)
		return pl_write_field(&decoder, slot_kind(&decoder));
	if (form->kind == PL_FORM_DESCRIPTOR)
		return pl_write_decoded(&decoder, form, NULL);
	pl_put_signed(out, call->result);
	if (!call->result && !(form->constants && pl_constant_name(form->constants->values, 0)))
		return;
	pl_put_text(out, " (");
	pl_write_decoded(&decoder, form, NULL);
	pl_put_char(out, ')');
}

void pl_show_result(struct pl_buffer *out, const struct pl_traced_call *call)
{
	const struct pl_syscall *syscall = syscall_of(call);
	unsigned int slot;

	if (!call->end)
		pl_put_char(out, '?');
	else if (pl_trace_is_error(call->result))
		put_error(out, (int)-call->result);
	else if (syscall->result == PL_ARG_READY && !call->result)
		pl_put_text(out, "0 (Timeout)");
	else if (syscall->result == PL_ARG_LONG && !pl_operations_of(syscall, &slot))
		pl_put_signed(out, call->result);
	else
		put_success(out, call);
}

bool pl_show_command_line(struct pl_buffer *out, const struct pl_traced_call *call)
{
	if (!call->syscall || !call->end || call->result)
		return false;
	for (unsigned int slot = 0; slot < PL_SYSCALL_ARGS; slot++) {
		if (call->syscall->args[slot].kind != PL_ARG_ARGV)
			continue;

		struct part_room room;
		struct pl_decoder decoder;

		start(&decoder, out, call, &room);
		if (!(decoder.present & 1 << slot))
			return false;
		decoder.slot = slot;
		pl_put_command_line(&decoder);
		return true;
	}
	return false;
}

static void write_fields(struct pl_decoder *decoder)
{
	pl_write_key(decoder, "fields");
	pl_write_open(decoder, '{');
	decoder->in_fields = true;
	for (decoder->slot = 0; decoder->slot < PL_SYSCALL_ARGS && slot_name(decoder); decoder->slot++) {
		if (knows_field(decoder, slot_kind(decoder))) {
			pl_write_key(decoder, slot_name(decoder));
			pl_write_field(decoder, slot_kind(decoder));
		}
	}
	decoder->in_fields = false;
	pl_write_close(decoder, '}');
}

/* The objects of JSON that have a member for some of the slots, and are absent when there is none. */
enum section {
	DECODED,
	GIVEN,
	PATHS,
};

static bool is_in_section(const struct pl_decoder *decoder, enum section section, const struct pl_form *form,
			  const struct pl_detail *detail)
{
	bool is_present = decoder->present & 1 << decoder->slot;

	if (is_descriptor(slot_kind(decoder), form))
		return is_present &&
		       (section == PATHS || (section == DECODED && pl_is_socket(&decoder->parts[decoder->slot])));
	if (section == GIVEN)
		return form && pl_has_changed(decoder, detail);
	return section == DECODED && (form || decoder->has_more & 1 << decoder->slot);
}

static void write_section(struct pl_decoder *decoder, const char *key, enum section section,
			  const struct pl_details *details)
{
	bool is_open = false;

	for (decoder->slot = 0; decoder->slot < PL_TRACE_SLOTS; decoder->slot++) {
		const struct pl_detail *detail = details->of[decoder->slot];
		const struct pl_part *part = &decoder->parts[decoder->slot];
		const struct pl_form *form = known_form(decoder, details);

		if (!slot_name(decoder) || !is_in_section(decoder, section, form, detail))
			continue;
		if (!is_open) {
			pl_write_key(decoder, key);
			pl_write_open(decoder, '{');
			is_open = true;
		}
		pl_write_key(decoder, slot_name(decoder));
		if (section == PATHS)
			pl_put_descriptor_path(decoder->out, part, true);
		else if (is_descriptor(slot_kind(decoder), form))
			pl_write_socket(decoder, part);
		else if (section == GIVEN)
			pl_write_given(decoder, form, detail);
		else if (form)
			pl_write_decoded(decoder, form, detail);
		else
			pl_write_field(decoder, slot_kind(decoder));
	}
	if (is_open)
		pl_write_close(decoder, '}');
}

static void write_slot_names(struct pl_decoder *decoder, const char *key, u8 slots)
{
	if (!slots)
		return;
	pl_write_key(decoder, key);
	pl_write_open(decoder, '[');
	for (decoder->slot = 0; decoder->slot < PL_TRACE_SLOTS; decoder->slot++) {
		if (slots & 1 << decoder->slot) {
			pl_write_next(decoder);
			pl_write_word(decoder, slot_name(decoder));
		}
	}
	pl_write_close(decoder, ']');
}

void pl_show_call_json(struct pl_buffer *out, const struct pl_traced_call *call)
{
	struct part_room room;
	struct pl_decoder decoder;
	struct pl_details details;
	const char *text;

	start(&decoder, out, call, &room);
	find_details(&details, call);
	decoder.as_json = true;
	write_fields(&decoder);
	write_section(&decoder, "decoded", DECODED, &details);
	if (decoder.present) {
		write_section(&decoder, "given", GIVEN, &details);
		write_slot_names(&decoder, "cut", decoder.cut);
		write_slot_names(&decoder, "unreadable", decoder.unreadable);
		write_section(&decoder, "paths", PATHS, &details);
	}
	if (call->end)
		pl_put_signed(pl_write_key(&decoder, "result"), call->result);
	if (call->end && pl_trace_is_error(call->result)) {
		pl_write_key(&decoder, "error");
		pl_write_word(&decoder, pl_errno_name((int)-call->result, &text) ?: "unknown");
	}
}
