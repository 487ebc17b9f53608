/*
 * Prints the events of a recording, or of a script that traces a command.
 *
 *     cc print_events.c -o print_events $(pkg-config --cflags --libs probelet)
 *     ./print_events perf.data
 *     sudo ./print_events writes.c ls /
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include <probelet/probelet.h>

/* Traced text may hold anything, so only what is printable goes to the terminal. */
static void print_bytes(const unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		printf(isprint(bytes[i]) ? "%c" : "\\x%02x", bytes[i]);
}

static void print_text(const char *text)
{
	while (*text)
		print_bytes((const unsigned char *)text++, 1);
}

static void print_field(const struct probelet_event *event, int field)
{
	enum probelet_kind kind = probelet_field_kind(event, field);
	size_t size;
	const void *bytes = probelet_field_bytes(event, field, &size);

	putchar(' ');
	print_text(probelet_field_name(event, field));
	putchar('=');
	if (probelet_field_label(event, field))
		print_text(probelet_field_label(event, field));
	else if (kind == PROBELET_SIGNED)
		printf("%" PRId64, probelet_field_int(event, field));
	else if (kind == PROBELET_UNSIGNED)
		printf("%" PRIu64, (uint64_t)probelet_field_int(event, field));
	else if (kind == PROBELET_FLOAT)
		printf("%g", probelet_field_float(event, field));
	else
		print_bytes(bytes, size);
}

static bool print_event(const struct probelet_event *event, void *data)
{
	printf("%" PRIu64 " [%d] %d/%d ", probelet_event_time(event), probelet_event_cpu(event),
	       probelet_event_pid(event), probelet_event_tid(event));
	print_text(probelet_event_comm(event));
	putchar(' ');
	print_text(probelet_event_name(event));
	for (int field = 0; field < probelet_field_count(event); field++)
		print_field(event, field);
	return putchar('\n') != EOF;
}

int main(int argc, const char **argv)
{
	if (argc < 2) {
		fputs("usage: print_events RECORDING\n       print_events SCRIPT COMMAND...\n", stderr);
		return 2;
	}

	struct probelet_options options = { .size = sizeof(options), .command = argv + 2 };
	struct probelet_trace *trace = argc == 2 ? probelet_open(argv[1]) : probelet_start(argv[1], &options);
	bool worked = probelet_each(trace, print_event, NULL);
	int status = worked ? probelet_exit_status(trace) : 1;

	for (const char *warning; (warning = probelet_take_warning(trace));)
		fprintf(stderr, "%s\n", warning);
	if (worked)
		fprintf(stderr, "%" PRIu64 " events, %" PRIu64 " lost\n", probelet_count(trace, PROBELET_COUNT_EVENTS),
			probelet_count(trace, PROBELET_COUNT_LOST));
	else
		fprintf(stderr, "%s\n", probelet_error(trace));
	probelet_close(trace);
	return status;
}
