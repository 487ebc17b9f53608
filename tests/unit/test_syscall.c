/* Decoding of the ABIs that this machine cannot run, and of data that no kernel would send. */
#include <fcntl.h>

#include "systrace/capture.h"
#include "systrace/details.h"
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

/* Each 32-bit word holds its own offset, so a value says where it was read. */
static void assert_offsets(enum pl_abi abi, const char *name, u8 slot, u64 operation, const char *expected)
{
	struct pl_traced_call call = call_of(abi, name);
	g_auto(pl_buffer) data = { 0 };
	g_auto(pl_buffer) out = { 0 };
	u32 words[64];

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = i * sizeof(u32);
	put_part(&data, slot, 0, words, sizeof(words));
	call.args[1] = operation;
	call.exit_data = pl_cursor_over(data.data, data.length);
	pl_show_call_json(&out, &call);
	pl_put_char(&out, 0);
	if (!strstr(out.data, expected))
		g_assert_cmpstr(out.data, ==, expected);
}

static void assert_word(enum pl_abi abi, const char *name, u8 slot, u64 operation, const char *member, u32 offset,
			bool is_wide)
{
	g_autofree char *expected =
		g_strdup_printf("\"%s\":%" PRIu64, member, offset | (is_wide ? (u64)(offset + 4) << 32 : 0));

	assert_offsets(abi, name, slot, operation, expected);
}

static void test_members_lie_where_each_abi_has_them(void)
{
	assert_word(PL_ABI_X86_64, "fstat", 1, 0, "st_uid", 28, false);
	assert_word(PL_ABI_ARM64, "fstat", 1, 0, "st_uid", 24, false);
	assert_word(PL_ABI_ARM64, "fstat", 1, 0, "st_size", 48, true);
	assert_word(PL_ABI_ARM64, "fstat", 1, 0, "st_ctime_nsec", 112, true);
	assert_word(PL_ABI_I386, "fstat64", 1, 0, "st_size", 44, true);
	assert_word(PL_ABI_I386, "fstat64", 1, 0, "st_ino", 88, true);
	assert_word(PL_ABI_ARM, "fstat64", 1, 0, "st_size", 48, true);
	assert_word(PL_ABI_ARM, "fstat64", 1, 0, "st_ino", 96, true);
	assert_word(PL_ABI_I386, "fcntl64", 2, F_OFD_GETLK, "l_pid", 20, false);
	assert_word(PL_ABI_ARM, "fcntl64", 2, F_OFD_GETLK, "l_pid", 24, false);
	assert_word(PL_ABI_ARM64, "sysinfo", 0, 0, "mem_unit", 104, false);
	assert_word(PL_ABI_ARM, "sysinfo", 0, 0, "mem_unit", 52, false);
}

static void test_members_past_the_bytes_are_not_made_up(void)
{
	struct pl_traced_call call = call_of(PL_ABI_ARM64, "setrlimit");
	g_auto(pl_buffer) data = { 0 };

	put_part(&data, 1, 0, (u32[]){ 3, 0, 4 }, 12);
	assert_arguments(&call, &data, "resource: RLIMIT_CPU, rlim: {rlim_cur: 3, ...}");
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

/* Mostly zeros and small numbers, so that lengths and kinds often make sense. Some parts are made of parts. */
static void put_random_part(struct pl_buffer *data, GRand *random, u8 slot, int depth)
{
	g_auto(pl_buffer) bytes = { 0 };
	u32 choice = g_rand_int(random);

	if (depth && choice % 5 < 2)
		for (int i = 0; i < 5; i++)
			put_random_part(&bytes, random, slot, depth - 1);
	else
		for (u32 i = 0; i < (choice >> 16) % 130; i++)
			pl_put_char(&bytes,
				    g_rand_int(random) % 3 ? 0 : (char)(g_rand_int(random) >> (i % 2 ? 24 : 27)));
	put_part(data, slot, choice % 3 ? 0 : choice >> 8, bytes.data, bytes.length);
}

static void assert_harmless_with_any_data(struct pl_traced_call call, GRand *random)
{
	g_auto(pl_buffer) data = { 0 };

	for (int part = 0; part < 12; part++)
		put_random_part(&data, random, part % 9, 2);
	call.result = g_rand_int_range(random, -600, 600);
	call.has_args = g_rand_int(random) % 8;
	call.entry_data = pl_cursor_over(data.data, data.length);
	if (g_rand_boolean(random))
		call.exit_data = call.entry_data;
	assert_harmless(&call);
}

static void test_any_data_stays_text(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int turn = 0; turn < 2 * PL_ABI_COUNT; turn++) {
		pl_syscall_for_each(syscall, turn % PL_ABI_COUNT) {
			struct pl_traced_call call = call_of(turn % PL_ABI_COUNT, syscall->name);
			unsigned int slot;
			const struct pl_constants *operations = pl_operations_of(syscall, &slot);

			for (int again = 0; again < (syscall->classes & PL_CLASS_NET ? 30 : 1); again++) {
				for (int i = 0; i < PL_SYSCALL_ARGS; i++)
					call.args[i] = g_rand_int(random) >> g_rand_int_range(random, 0, 2) * 27;
				assert_harmless_with_any_data(call, random);
			}
			for (const struct pl_constant *at = operations ? operations->values : NULL; at && at->name;
			     at++) {
				call.args[slot] = at->value;
				assert_harmless_with_any_data(call, random);
			}
		}
	}
}

/* The kernel side finds a length in another argument, and keeps room for one list. */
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
					g_assert_cmpuint(plan->slots[slot].count_slot, <, count);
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
	g_test_add_func("/syscall/members-of-each-abi", test_members_lie_where_each_abi_has_them);
	g_test_add_func("/syscall/short-struct", test_members_past_the_bytes_are_not_made_up);
	g_test_add_func("/syscall/deep-path", test_a_deep_path_is_marked_as_cut);
	g_test_add_func("/syscall/any-data-stays-text", test_any_data_stays_text);
	g_test_add_func("/syscall/table-fits-the-plans", test_the_table_fits_the_plans);
	return g_test_run();
}
