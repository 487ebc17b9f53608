/* caller RECORDING SCRIPT COMMAND...: prints what each function of the library gives for the two. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <probelet/probelet.h>

static void print_field(const struct probelet_event *event, const char *name)
{
	int field = probelet_field_index(event, name);
	size_t size = 0;
	const unsigned char *bytes = probelet_field_bytes(event, field, &size);
	const char *label = probelet_field_label(event, field);

	printf("%s: kind %d, %" PRId64 ", %g, %s, ", field < 0 ? "none" : probelet_field_name(event, field),
	       probelet_field_kind(event, field), probelet_field_int(event, field), probelet_field_float(event, field),
	       label ? label : "-");
	for (size_t i = 0; i < size; i++)
		printf("%02x", bytes[i]);
	printf("\n");
}

static bool print_first_call(const struct probelet_event *event, void *data)
{
	if (strcmp(probelet_event_name(event), "version_1:call") != 0)
		return true;
	printf("%" PRIu64 " %d %d %d %s %d\n", probelet_event_time(event), probelet_event_cpu(event),
	       probelet_event_pid(event), probelet_event_tid(event), probelet_event_comm(event),
	       probelet_field_count(event));
	printf("%.*s\n", (int)strcspn(probelet_event_json(event), "\n"), probelet_event_json(event));
	print_field(event, "parity");
	print_field(event, "bits");
	print_field(event, "inner.wide[1]");
	print_field(event, "text");
	print_field(event, "data");
	print_field(event, "missing");
	return false;
}

static void print_end(struct probelet_trace *trace)
{
	const struct probelet_event *event;
	enum probelet_step step;

	while ((step = probelet_next(trace, &event)) > PROBELET_END)
		continue;
	printf("step %d: %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 ", status %d, %s, %s\n", step,
	       probelet_count(trace, PROBELET_COUNT_EVENTS), probelet_count(trace, PROBELET_COUNT_LOST),
	       probelet_count(trace, PROBELET_COUNT_FILTERED), probelet_count(trace, PROBELET_COUNT_THROTTLED),
	       probelet_exit_status(trace), probelet_error(trace) ? "error" : "no error",
	       probelet_take_warning(trace) ? "warning" : "no warning");
}

int main(int argc, char **argv)
{
	const char *params[] = { "min_count=3", NULL };
	struct probelet_options options = {
		.size = sizeof(options),
		.command = (const char *const *)argv + 3,
		.params = params,
		.timeout_ns = 60000000000,
		.buffer_size = 1 << 20,
		.stacks = 1,
	};
	struct probelet_trace *trace = probelet_open(argv[1]);

	if (!probelet_each(trace, print_first_call, NULL))
		return 1;
	print_end(trace);
	probelet_close(trace);

	trace = probelet_open(argv[1]);
	probelet_stop(trace);
	print_end(trace);
	probelet_close(trace);

	trace = probelet_open("no such file");
	print_end(trace);
	probelet_close(trace);

	trace = probelet_start(argv[2], &options);
	print_end(trace);
	printf("%s", probelet_results_json(trace));
	probelet_close(trace);
	return 0;
}
