/* A trace's own events as JSON Lines: one object for each call, signal and exit. */
#include "systrace/output/lines.h"
#include "systrace/show.h"

static void put_place(struct pl_printer *printer, const struct pl_sample *place, const struct pl_task *task)
{
	struct pl_buffer *out = printer->out;

	pl_put_text(out, ",\"time\":");
	pl_put_unsigned(out, place->time);
	pl_print_json_wall_time(printer, place->time);
	pl_put_text(out, ",\"cpu\":");
	pl_put_unsigned(out, place->cpu);
	pl_put_text(out, ",\"pid\":");
	pl_put_signed(out, place->pid);
	pl_put_text(out, ",\"tid\":");
	pl_put_signed(out, place->tid);
	pl_put_text(out, ",\"comm\":");
	pl_put_json_string(out, task->comm, task->comm_length);
}

static void put_start(struct pl_printer *printer, const char *system, const char *name, const struct pl_sample *place,
		      const struct pl_task *task)
{
	pl_put_text(printer->out, "{\"type\":\"event\",\"event\":\"");
	pl_put_text(printer->out, system);
	pl_put_text(printer->out, name);
	pl_put_char(printer->out, '"');
	put_place(printer, place, task);
}

static void put_end(struct pl_printer *printer, const struct pl_sample *sample)
{
	if (sample && pl_sample_has_stack(sample)) {
		pl_put_text(printer->out, ",\"stack\":");
		pl_print_json_stack(printer, sample);
	}
	pl_put_text(printer->out, "}\n");
}

void pl_trace_print_json_call(struct pl_printer *printer, const struct pl_traced_call *call, const struct pl_task *task,
			      const struct pl_sample *sample)
{
	struct pl_buffer *out = printer->out;
	struct pl_sample place;
	char spare[PL_CALL_NAME_SIZE];

	place.time = call->start ?: call->end;
	place.cpu = call->cpu;
	place.pid = call->pid;
	place.tid = call->tid;
	put_start(printer, "syscalls:", pl_call_name(call->syscall, call->number, spare), &place, task);
	pl_put_text(out, ",\"abi\":\"");
	pl_put_text(out, pl_abi_name(call->abi));
	pl_put_text(out, "\",");
	pl_show_call_json(out, call);
	if (call->start && call->end) {
		pl_put_text(out, ",\"duration\":");
		pl_put_unsigned(out, call->end - call->start);
	}
	put_end(printer, sample);
}

void pl_trace_note_json_function(const struct pl_printer *printer, struct pl_function_call *call,
				 const struct pl_sample *entry)
{
	struct pl_printer into_note = *printer;

	into_note.out = &call->note;
	pl_print_json_payload(&into_note, entry);
	if (pl_sample_has_stack(entry)) {
		pl_put_text(&call->note, ",\"stack\":");
		pl_print_json_stack(&into_note, entry);
	}
}

static void put_ending(struct pl_printer *printer, const struct pl_function_call *call)
{
	struct pl_buffer *out = printer->out;

	printer->pid = call->task.pid;
	if (call->result.type) {
		pl_put_text(out, ",\"result\":");
		pl_print_json_value(printer, &call->result);
	}
	if (pl_function_call_is_timed(call)) {
		pl_put_text(out, ",\"duration\":");
		pl_put_unsigned(out, call->end - call->start);
	}
	if (call->how != PL_CALL_RETURNED)
		pl_put_text(out, call->how == PL_CALL_UNFINISHED ? ",\"unfinished\":true" : ",\"unreturned\":true");
	if (call->seemed_unwound)
		pl_put_text(out, ",\"returned_after_all\":true");
	if (call->lost_meanwhile)
		pl_put_text(out, ",\"lost_meanwhile\":true");
}

void pl_trace_print_json_function(struct pl_printer *printer, const struct pl_function_call *call)
{
	struct pl_buffer *out = printer->out;
	const struct pl_sample place = {
		.time = call->start ?: call->end, .cpu = call->cpu, .pid = call->task.pid, .tid = call->task.tid
	};

	pl_put_text(out, "{\"type\":\"event\",\"event\":\"probelet:call\"");
	put_place(printer, &place, &call->task);
	if (call->goroutine) {
		pl_put_text(out, ",\"goroutine\":\"0x");
		pl_put_hex(out, call->goroutine, 0);
		pl_put_char(out, '"');
	}
	pl_put_text(out, ",\"function\":");
	pl_put_json_text(out, call->function);
	if (call->start) {
		pl_put_text(out, ",\"depth\":");
		pl_put_unsigned(out, call->depth);
		pl_put(out, call->note.data, call->note.length);
	} else {
		pl_put_text(out, ",\"depth\":null,\"fields\":{}");
	}
	put_ending(printer, call);
	pl_put_text(out, "}\n");
}

void pl_trace_print_json_event(struct pl_printer *printer, const struct pl_item *item, enum pl_trace_event kind)
{
	put_start(printer, "", item->sample.event->name, &item->sample, item->task);
	pl_put_text(printer->out, ",\"fields\":");
	pl_show_task_event(printer->out, kind, &item->sample, true);
	put_end(printer, kind == PL_TRACE_SIGNAL ? &item->sample : NULL);
}
