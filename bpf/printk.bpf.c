/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Behind --printk: the kernel passes what bpf_trace_printk() has formatted to this tracepoint. */
#include <probelet.h>

RAW_TRACEPOINT(bpf_trace_printk, const char *text)
{
	print("%s", text);
}
