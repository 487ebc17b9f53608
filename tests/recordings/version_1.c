/*
 * What made version_1.data, with release 0.1.0. Every later release must read that file, so never make it again.
 *
 *	probelet record -e version_1.c --filter '!(number == 1)' -e sched:sched_process_exec -- getpgid_loop 3
 *getpgid_loop 3
 */
#include <probelet.h>

enum parity {
	EVEN,
	ODD
};

EVENT(call) {
	int number;
	enum parity parity;
	int bits : 5;
	struct {
		u64 wide[2];
		char tag[4];
	} inner;
	as_syscall name;
	as_duration took;
	STRING(text, 32);
	BYTES(data, 4);
};

HIST(powers);
LINEAR_HIST(steps, 0, 2, 1);
COUNTS(by_stack, as_stack);
STATS(by_parity, enum parity);
HASH(last, int, s64, 4);

int next;

SYSCALL_ENTER(getpgid)
{
	int number = next++, zero = 0;
	s64 negated = -number;

	span_begin("work");
	emit(call, .number = number, .parity = number & 1, .bits = -3, .inner = { { ~0ULL, 1 }, "abcd" },
	     .name = current_syscall(), .took = 1500, .text = "caf\xc3\xa9", .data = { 2, { 0, 255 } });
	print("call %d\n", number);
	counter("negated", negated);
	span_end("work");
	hist_add(powers, number);
	hist_add(steps, number);
	count_add(by_stack, user_stack(), 1);
	stats_add(by_parity, number & 1, number);
	bpf_map_update_elem(&last, &zero, &negated, 0);
}
