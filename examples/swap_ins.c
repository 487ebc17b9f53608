/*
 * Page faults that had to read from swap, and their time, by process.
 *
 * Instead of: swapin
 */
#include <probelet.h>

/* Without this bit in the result, the page was still in memory. */
#define MAJOR_FAULT 4

KPROBE_TIME(do_swap_page)
{
	if (args->result & MAJOR_FAULT)
		stats_by(args->took, current_comm(), current_pid());
}
