/* Decoding of the ABIs that this machine cannot run, and of data that no kernel would send. */
#include "systrace/capture.h"
#include "systrace/show.h"

static struct pl_traced_call call_of(enum pl_abi abi, const char *name)
{
	const struct pl_syscall *syscall = pl_syscall_by_name(abi, name);

	return (struct pl_traced_call){ .syscall = syscall,
					.abi = abi,
					.number = pl_syscall_number_of(abi, syscall),
					.has_args = true,
					.start = 1,
					.end = 2 };
}

static void put_part(struct pl_buffer *data, u8 slot, u8 flags, const void *bytes, u16 size)
{
	pl_put(data, &(struct pl_trace_part){ slot, flags, size }, sizeof(struct pl_trace_part));
	pl_put(data, bytes, size);
}

static void assert_arguments(struct pl_traced_call *call, const struct pl_buffer *data, const char *expected)
{
	g_auto(pl_buffer) out = { 0 };

	call->entry_data = pl_cursor_over(data->data, data->length);
	pl_show_arguments(&out, call, false);
	pl_put_char(&out, 0);
	g_assert_cmpstr(out.data, ==, expected);
}

static void test_flags_follow_the_abi(void)
{
	struct pl_traced_call arm = call_of(PL_ABI_ARM64, "openat"), x86 = call_of(PL_ABI_X86_64, "openat");
	g_auto(pl_buffer) data = { 0 };

	arm.args[2] = x86.args[2] = 040000 | 0x40000000;
	put_part(&data, 1, PL_PART_CUT, "/x", 2);
	assert_arguments(&arm, &data, "dfd: 0, filename: \"/x\"..., flags: O_RDONLY|O_DIRECTORY|0x40000000");
	assert_arguments(&x86, &data, "dfd: 0, filename: \"/x\"..., flags: O_RDONLY|O_DIRECT|0x40000000");
}

static void test_structs_follow_the_abi(void)
{
	struct pl_traced_call call = call_of(PL_ABI_ARM, "clock_settime64");
	g_auto(pl_buffer) data = { 0 };

	put_part(&data, 1, 0, (u32[]){ 1, 1, 9, 0xdead }, 16);
	assert_arguments(&call, &data, "which_clock: CLOCK_REALTIME, tp: {tv_sec: 4294967297, tv_nsec: 9}");
	call = call_of(PL_ABI_ARM64, "epoll_ctl");
	data.length = 0;
	put_part(&data, 3, 0, (u32[]){ 4, 0xdead, 7, 0 }, 16);
	assert_arguments(&call, &data, "epfd: 0, op: 0, fd: 0, event: {events: EPOLLOUT, data: 0x7}");
}

static void test_a_deep_path_is_marked_as_cut(void)
{
	struct pl_traced_call call = call_of(PL_ABI_ARM64, "close");
	g_auto(pl_buffer) data = { 0 };

	put_part(&data, 0, PL_PART_CUT | PL_PART_DELETED, "in\033\0out", sizeof("in\033\0out"));
	assert_arguments(&call, &data, "fd: 0<.../out/in\\x1b (deleted)>");
}

static void assert_harmless(const struct pl_traced_call *call)
{
	g_auto(pl_buffer) out = { 0 };

	pl_show_arguments(&out, call, false);
	pl_show_result(&out, call);
	pl_show_call_json(&out, call);
	g_assert_true(g_utf8_validate_len(out.data, out.length, NULL));
	for (size_t i = 0; i < out.length; i++)
		g_assert_false(g_ascii_iscntrl(out.data[i]));
}

static void test_any_data_stays_text(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(pl_buffer) data = { 0 };
	u8 bytes[80];

	for (int turn = 0; turn < 8 * PL_ABI_COUNT; turn++) {
		pl_syscall_for_each(syscall, turn % PL_ABI_COUNT) {
			struct pl_traced_call call = call_of(turn % PL_ABI_COUNT, syscall->name);

			data.length = 0;
			for (int part = 0; part < 12; part++) {
				u32 choice = g_rand_int(random);

				for (size_t i = 0; i < sizeof(bytes); i++)
					bytes[i] = g_rand_boolean(random) ? 0 : g_rand_int(random) >> (i % 2 ? 24 : 28);
				put_part(&data, part % 8, choice % 3 ? 0 : choice >> 8, bytes, (choice >> 16) % 81);
				call.args[part % PL_SYSCALL_ARGS] = choice;
			}
			call.result = g_rand_int_range(random, -600, 600);
			call.entry_data = pl_cursor_over(data.data, data.length);
			assert_harmless(&call);
		}
	}
}

/* The kernel side finds a length in the next argument, and keeps room for one list. */
static void test_the_table_fits_the_plans(void)
{
	g_autofree struct pl_trace_setup *setup = g_new0(struct pl_trace_setup, 1);
	g_autofree struct pl_call_selection *all = g_new0(struct pl_call_selection, 1);
	g_autofree struct pl_operation_plans *operations = g_new0(struct pl_operation_plans, 1);

	pl_trace_plan(setup, operations, all, &(struct pl_capture_options){ .preview = PL_DEFAULT_PREVIEW });
	for (size_t i = 0; i < G_N_ELEMENTS(setup->abis); i++) {
		pl_syscall_for_each(call, setup->abis[i]) {
			const struct pl_trace_plan *plan = &setup->plans[i][pl_syscall_number_of(setup->abis[i], call)];
			unsigned int count = pl_syscall_arg_count(call), lists = 0;

			g_assert_true(pl_syscall_by_number(setup->abis[i],
							   pl_syscall_number_of(setup->abis[i], call)) == call);
			for (unsigned int slot = 0; slot < count; slot++) {
				u8 method = plan->slots[slot].method;

				lists += method >= PL_CAPTURE_ARGV;
				if (call->args[slot].kind >= PL_ARG_FIRST_MEMORY)
					g_assert_cmpint(method, !=, PL_CAPTURE_NOTHING);
				if ((method >= PL_CAPTURE_COUNTED && method <= PL_CAPTURE_ADDRESS) ||
				    method == PL_CAPTURE_IOVEC)
					g_assert_cmpuint(slot + 1, <, count);
			}
			g_assert_cmpuint(lists, <=, 1);
		}
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/syscall/flags-follow-the-abi", test_flags_follow_the_abi);
	g_test_add_func("/syscall/structs-follow-the-abi", test_structs_follow_the_abi);
	g_test_add_func("/syscall/deep-path", test_a_deep_path_is_marked_as_cut);
	g_test_add_func("/syscall/any-data-stays-text", test_any_data_stays_text);
	g_test_add_func("/syscall/table-fits-the-plans", test_the_table_fits_the_plans);
	return g_test_run();
}
