/* Keeps what a thread does in a function only if that call was slow. */
/*
 *	probelet record -g -e slow_requests -e cpu-clock -e 'raw_syscalls:*' --param file=./server \
 *		--param function=handle_request --param min_ms=50 -- ./server
 */
#include <probelet.h>

PARAM(char[512], file, "", "The program's path, or a library's name");
PARAM(char[256], function, "", "The function that handles one request");
PARAM(u64, min_ms, 10, "Keep the calls that took at least this many milliseconds");

EVENT(slow) {
	as_duration took;
};

TIMER(call);

UPROBE("$file", $function)
{
	hold_events();
	span_begin("request");
	timer_start(call);
}

URETPROBE("$file", $function)
{
	s64 took = timer_stop(call);

	/* A forked child returns from its parent's call. */
	if (took < 0) {
		keep_events();
		return;
	}
	span_end("request");
	if (took < min_ms * 1000000) {
		drop_events();
		return;
	}
	emit(slow, .took = took);
	keep_events();
}
