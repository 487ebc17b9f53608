/* Rejections that the kernels of the end-to-end tests do not give, or take minutes to give under emulation. */
#include "bpf/explain.h"

static const struct pl_line lines[] = {
	{ "./test.c", "\tfor (i = 0; i < count; i++)", 7, 1 },
	{ "./test.c", "\t\tsum += lookup(&key);\r", 8, 1 },
	{ "/probelet/include/probelet/macros.h", "", 100, 1 },
};

/* Instructions 0 and 3 are the loop's own, 1 is its body, and 2 is from a header. */
static char *explain(const char *log)
{
	g_autoptr(pl_asm) code = pl_asm_new("test");
	pl_label again = pl_asm_label(code);

	pl_asm_place(code, again);
	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		code->line = &lines[i];
		pl_asm_alu_imm(code, BPF_ADD, BPF_REG_6, 1);
	}
	code->line = &lines[0];
	pl_asm_jump(code, BPF_JLT, BPF_REG_6, BPF_REG_7, again);
	pl_asm_exit(code);

	g_autoptr(pl_image) image = pl_asm_assemble(code, NULL);

	return pl_explain_rejection(log, image, "kprobe:f", BPF_PROG_TYPE_KPROBE);
}

static void test_padding(void)
{
	g_autofree char *text = explain("0: R1=ctx(off=0,imm=0) R10=fp0\n"
					"; sum += lookup(&key);\n"
					"2: (85) call bpf_map_lookup_elem#1\n"
					"invalid indirect read from stack R2 off -16+1 size 16\n"
					"processed 3 insns (limit 1000000)\n");

	g_assert_cmpstr(text, ==,
			"test.c:8: the kernel rejects kprobe:f\n"
			"    sum += lookup(&key);\n"
			"cause: this uses memory that was never set, such as a struct's padding\n"
			"fix: clear the whole variable first: __builtin_memset(&value, 0, sizeof(value));\n"
			"verifier: invalid indirect read from stack R2 off -16+1 size 16\n"
			"-v shows the verifier's whole log for this kprobe program");
}

static void test_loop_is_blamed_wherever_the_verifier_gives_up(void)
{
	g_autofree char *text =
		explain("2: (07) r6 += 1\n3: (ad) if r6 < r7 goto pc-4\n0: (07) r6 += 1\n1: (07) r6 += 1\n"
			"BPF program is too large. Processed 1000001 insn\n");

	g_assert_true(g_str_has_prefix(text, "test.c:7: "));
	g_assert_nonnull(strstr(text, "loop ends"));
}

static void test_any_log_gives_at_most_15_lines(void)
{
	g_autoptr(GString) log = g_string_new("99999999999999999999: (07)\n4000: (07)\ninsn 4000\n");

	for (int i = 0; i < 100; i++)
		g_string_append(log, "words that no rule knows\n");

	const char *const logs[] = { "", "\n", "1:", log->str };

	for (size_t i = 0; i < G_N_ELEMENTS(logs); i++) {
		g_autofree char *text = explain(logs[i]);
		g_auto(GStrv) parts = g_strsplit(text, "\n", -1);

		g_assert_cmpuint(g_strv_length(parts), <=, 15);
		g_assert_nonnull(strstr(text, "the kernel rejects kprobe:f"));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/explain/padding", test_padding);
	g_test_add_func("/explain/loop", test_loop_is_blamed_wherever_the_verifier_gives_up);
	g_test_add_func("/explain/any_log", test_any_log_gives_at_most_15_lines);
	return g_test_run();
}
