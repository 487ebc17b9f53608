#include <probelet.h>

#define MARK 7000000

struct task_struct {
	char comm[16];
} __attribute__((preserve_access_index));

PARAM(int, last, 3, "The call after which the run stops");
PARAM(bool, saves, false, "Take a snapshot at that call");
PARAM(char[16], function, "step", "The function to probe");

EVENT(entered) {
	int number;
	int pid, tid;
	bool is_target, is_init_target;
	as_syscall call;
};

EVENT(texts) {
	STRING(from_user, 1024);
	STRING(from_kernel, 16);
	BYTES(data, 4);
};

EVENT(hints) {
	as_hex hex;
	as_errno error;
	as_ipv4 four;
	as_ipv6 six;
	as_port port;
	as_symbol symbol;
	as_duration duration;
	as_size size;
};

EVENT(left) {
	long result;
	bool was_timed, is_timed_twice;
};

EVENT(stacks) {
	as_stack kernel, user, whole;
};

EVENT(seen) {
	char by[8];
	long value;
};

HASH(squares, int, long, 8);
HIST(powers);
LINEAR_HIST(steps, 0, 4, 2, bool);
COUNTS(by_name, char[8], 4);
STATS(numbers);
TIMER(call);

bool is_done;

UPROBE("./app", $function, long number)
{
	span_begin("step");
	emit(seen, "uprobe", number);
}

SYSCALL_ENTER(getpgid, int marked, const char *text, void *function_address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct texts *texts = scratch(texts);
	int number = marked - MARK;
	long square = number * number;

	timer_start(call);
	emit(entered, number, current_pid(), current_tid(), is_target(bpf_get_current_pid_tgid()), is_target(1),
	     current_syscall());
	if (texts) {
		read_user_str(texts->from_user, text);
		read_kernel_str(texts->from_kernel, task->comm);
		texts->data.length = 2;
		texts->data.data[1] = number;
		submit(texts, texts);
	}
	emit(hints, 255, -2, 0x0100007f, { [15] = 1 }, 0x5000, (u64)function_address, 1500, 2048);
	print("%s %d %04x", text, number, 10);
	counter("square", square);
	bpf_map_update_elem(&squares, &number, &square, BPF_ANY);
	hist_add(powers, square);
	hist_add(steps, number & 1, number);
	count_add(by_name, "all", 2);
	stats_add(numbers, -number);
}

SYSCALL_EXIT(getpgid, long result)
{
	s64 first = timer_stop(call), second = timer_stop(call);

	emit(left, result, first >= 0, second >= 0);
	emit(stacks, kernel_stack(), user_stack(), whole_stack());
}

URETPROBE("./app", step, long result)
{
	emit(seen, "return", result);
	span_end("step");
	if (result == 10 * last && saves)
		snapshot();
}

ANY_TASK TRACEPOINT(task, task_rename)
{
	if (is_target(bpf_get_current_pid_tgid()) && args->newcomm[0] == '#')
		emit(seen, "record", args->newcomm[1]);
}

RAW_TRACEPOINT(sys_enter, void *registers, long number)
{
	/* pause() */
	if (number == 34) {
		emit(seen, "raw", number);
		is_done = true;
	}
}

INTERVAL(20)
{
	if (is_done)
		stop();
}
