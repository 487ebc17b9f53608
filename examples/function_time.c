/*
 * The latency of any function of a program or library.
 *
 * Instead of: funclatency
 */
#include <probelet.h>

PARAM(char[512], file, "libc.so.6", "The program's path, or a library's name");
PARAM(char[256], function, "", "The function to time");

TIMER(call);
HIST(nanoseconds);

UPROBE("$file", $function)
{
	timer_start(call);
}

URETPROBE("$file", $function)
{
	s64 took = timer_stop(call);

	if (took >= 0)
		hist_add(nanoseconds, took);
}
