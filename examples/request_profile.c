/* For record's --filter: a profile of only the time inside one function. */
/*
 *	probelet record -g -e cpu-clock --filter request_profile --param file=./server \
 *		--param function=handle_request -- ./server
 */
#include <probelet.h>

PARAM(char[512], file, "", "The program's path, or a library's name");
PARAM(char[256], function, "", "The function that handles one request");

/* How deep each thread is in the function. */
HASH(_in_flight, u32, u32, 16384);

UPROBE("$file", $function)
{
	u32 thread = bpf_get_current_pid_tgid(), first = 1;
	u32 *depth = bpf_map_lookup_elem(&_in_flight, &thread);

	if (depth)
		++*depth;
	else
		bpf_map_update_elem(&_in_flight, &thread, &first, BPF_ANY);
}

URETPROBE("$file", $function)
{
	u32 thread = bpf_get_current_pid_tgid();
	u32 *depth = bpf_map_lookup_elem(&_in_flight, &thread);

	if (depth && --*depth == 0)
		bpf_map_delete_elem(&_in_flight, &thread);
}

SAMPLE_FILTER(in_request)
{
	u32 thread = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&_in_flight, &thread) != NULL;
}
