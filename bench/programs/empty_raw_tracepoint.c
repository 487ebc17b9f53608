/* empty_raw_tracepoint COMMAND...: runs the command with a program that does nothing on sys_enter. No hook costs less.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "nothing", "Dual MIT/GPL", nothing, 2, NULL);
	int link = program < 0 ? program : bpf_raw_tracepoint_open("sys_enter", program);

	/* The command inherits the link, which therefore ends with it. */
	if (link < 0 || fcntl(link, F_SETFD, 0))
		err(1, "cannot attach to sys_enter");
	execv(argv[1], argv + 1);
	err(1, "cannot run %s", argv[1]);
}
