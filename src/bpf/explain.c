#include "bpf/explain.h"

#include <bpf/libbpf.h>

#include "base/embedded.h"

#define MAX_QUOTED 160
#define STACK_LIMIT "512"
#define MISSING_KFUNC_COMPLAINT "invalid kernel function call"

/* Which instruction a complaint is about. */
enum place {
	AT_LAST_STEP,
	AT_LOOP, /* the verifier gave up anywhere, so the place is the jump that it took back most often */
	AT_MISSING_KFUNC,
	AT_DEEPEST_STACK, /* said after the walk, about no instruction */
};

/* The first rule that matches the verifier's complaint applies. In the texts, \1 and \2 are its groups. */
static const struct rule {
	const char *pattern;
	const char *cause;
	const char *fix;
	enum place place;
} rules[] = {
	{ "_or_null|[Pp]ossibly NULL",
	  "this uses a pointer that may be NULL; a map look-up gives NULL for a missing key",
	  "check it first: if (!pointer) return;", AT_LAST_STEP },
	{ "combined stack size of \\d+ calls is (\\d+)",
	  "the probe and the functions that it calls need \\1 bytes of stack, and the limit is " STACK_LIMIT,
	  "make the variables smaller, or keep a large one in a map; scratch(event) gives a large event without stack",
	  AT_DEEPEST_STACK },
	{ "infinite loop detected|back-edge|program is too large|too complex|too many states",
	  "the kernel cannot prove that this loop ends within a million instructions",
	  "bound it with a small constant, as in for (i = 0; i < count && i < 64; i++), or use bpf_loop()", AT_LOOP },
	{ "R[2-5] (min value is negative, either|unbounded memory access, use 'var)",
	  "the size that this call gets has no limit that the kernel can see",
	  "keep it in an unsigned 64-bit variable, and add: if (size > sizeof(buffer)) size = sizeof(buffer);",
	  AT_LAST_STEP },
	{ "unbounded|min value is negative|invalid variable.offset|variable stack access|variable offset|"
	  "value -?\\d+ makes \\w+ pointer be out of bounds",
	  "the index may be outside the array: it has no limit that the kernel can see",
	  "keep it in an unsigned 64-bit variable, and check it just before: if (index < LENGTH)", AT_LAST_STEP },
	{ "invalid access to (map value|memory), \\w+=(\\d+)", "this reaches past the end of a value of \\2 bytes",
	  "check the index or the size against the array's length, and the pointer's type against the map's",
	  AT_LAST_STEP },
	{ "invalid (indirect )?read from stack.* off -?\\d+\\+\\d+",
	  "this uses memory that was never set, such as a struct's padding",
	  "clear the whole variable first: __builtin_memset(&value, 0, sizeof(value));", AT_LAST_STEP },
	{ "invalid (indirect )?(access to|read from|write to) stack|invalid stack",
	  "this reaches past the end of a local variable", "check the index or the size against the variable's size",
	  AT_LAST_STEP },
	{ "R\\d+ !read_ok", "this uses a variable that was never set, or an argument that was not passed",
	  "give it a value on every path; a function in a SEC() gets only its context, unless its section names more",
	  AT_LAST_STEP },
	{ "invalid mem access '(scalar|inv)'|user memory",
	  "this reads through a user or kernel pointer, which a probe cannot do directly",
	  "copy the value: bpf_probe_read_user(&value, sizeof(value), pointer) for the process's memory,\n"
	  "     bpf_probe_read_kernel() or BPF_CORE_READ(pointer, member) for the kernel's",
	  AT_LAST_STEP },
	{ "invalid bpf_context access|dereference of modified ctx|doesn't have \\d+-th argument",
	  "this reads a part of the context that this kind of probe does not have",
	  "use the context's own type, and read each field whole, at a constant offset", AT_LAST_STEP },
	{ "write into map forbidden|only read (is|from \\w+ is) supported|cannot write into",
	  "this writes to memory that a probe may only read, such as a PARAM or a kernel struct",
	  "copy the value into a variable of your own", AT_LAST_STEP },
	{ "(invalid func|unknown func|cannot use helper) \\w+#195896080",
	  "this uses a field or type that the running kernel does not have",
	  "guard it with if (bpf_core_field_exists(pointer->member)), or build the script for this kernel",
	  AT_LAST_STEP },
	{ "(invalid func|unknown func|cannot use helper) \\w+#200[12]\\d{6}|" MISSING_KFUNC_COMPLAINT
	  "|kernel function \\S+ is not allowed",
	  "this calls a kernel function (kfunc) that the running kernel lacks, or denies to this kind of probe",
	  "declare it __weak and test its address before the call, or do without it", AT_MISSING_KFUNC },
	{ "ldimm64 isn't KIND_VAR", "this tests for a kfunc that exists, which kernels before 6.4 cannot do",
	  "call it without the test, or test for a type that came with it: bpf_core_type_exists()", AT_LAST_STEP },
	{ "(unknown func|cannot use helper) bpf_redirect#23",
	  "helper 23 is bpf_redirect, which is for networking. Early scripts used 23 for perf_event_output",
	  "that helper is number 25: write (void *)BPF_FUNC_perf_event_output", AT_LAST_STEP },
	{ "(invalid|unknown) func unknown#(\\d+)", "the running kernel has no helper number \\2",
	  "do without it, or use a newer kernel", AT_LAST_STEP },
	{ "(unknown func|cannot use helper) bpf_probe_read(_kernel)?(_str)?#",
	  "the kernel lets no probe read its memory, which means that it is in lockdown (confidentiality)",
	  "boot with lockdown=integrity", AT_LAST_STEP },
	{ "(unknown func|cannot use helper) (\\w+)#", "the running kernel does not offer \\2() to this kind of probe",
	  "do without it, or move the call to another kind of probe; 'man bpf-helpers' says where each one works",
	  AT_LAST_STEP },
	{ "GPL-restricted", "this helper is only for programs with a licence that is compatible with the GPL",
	  "remove the script's SEC(\"license\") line, or make it \"GPL\" or \"Dual MIT/GPL\"", AT_LAST_STEP },
	{ "R(\\d) type=\\S+ expected=map_ptr", "argument \\1 of this call must be a map", "pass its address: &name",
	  AT_LAST_STEP },
	{ "R(\\d) type=\\S+ expected=ctx", "argument \\1 of this call must be the probe's context",
	  "pass ctx as the probe got it", AT_LAST_STEP },
	{ "R(\\d) type=(scalar|inv|ptr_) expected=fp",
	  "argument \\1 of this call must point to the script's own memory, and not to the process's or the kernel's",
	  "copy the data into a variable with bpf_probe_read_user() or bpf_probe_read_kernel(), and pass its address",
	  AT_LAST_STEP },
	{ "Unreleased reference", "something that was acquired or reserved is still held when the probe returns here",
	  "release, submit or discard it on every path", AT_LAST_STEP },
};

/* These hide their kfuncs, so the advice for a kfunc would make no sense. */
#define LOOP_MACROS "\\bbpf_(for|repeat)\\s*\\("
static const struct rule missing_loop_kfuncs = {
	.cause = "bpf_for() and bpf_repeat() call the kfunc bpf_iter_num_new(), which kernels before 6.4 lack",
	.fix = "use bpf_loop() or a loop with a constant bound, or test bpf_ksym_exists(bpf_iter_num_new) first",
};

/* What the log says. */
struct verdict {
	GString *complaint; /* the lines after the last step */
	s64 last_step;	    /* an instruction's number, or -1 */
	s64 loop;	    /* the instruction that most often led backwards, or -1 */
	s64 missing_call;   /* the first step that called a kfunc that the kernel lacks, or -1 */
};

static bool calls_missing_kfunc(const struct pl_image *image, s64 instruction)
{
	const struct bpf_insn *insn = &g_array_index(image->insns, struct bpf_insn, instruction);

	return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_KFUNC_CALL && !insn->imm;
}

static bool is_statistics(const char *line)
{
	return g_str_has_prefix(line, "processed ") || g_str_has_prefix(line, "verification time") ||
	       g_str_has_prefix(line, "stack depth ");
}

/* Source lines, register states and the verifier's bookkeeping. */
static bool is_commentary(const char *line)
{
	static const char *const starts[] = {
		"; ",		"from ",       "func#",	  "last_idx ",	    "regs=",	 "parent ",
		"mark_precise", "caller:",     "callee:", "returning from", "to caller", "cur state",
		"old state",	"Validating ", "Func#",	  "Live regs",	    " "
	};

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
		if (g_str_has_prefix(line, starts[i]))
			return true;
	return !*line || is_statistics(line);
}

static void read_log(const char *log, const struct pl_image *image, struct verdict *verdict)
{
	g_autofree char *text = g_strdup(log);
	g_autofree u32 *returns = g_new0(u32, image->insns->len);

	for (char *rest = text; rest;) {
		char *line = strsep(&rest, "\n"), *end;
		s64 step = g_ascii_strtoll(line, &end, 10);

		if (!g_ascii_isdigit(*line) || *end != ':') {
			if (!is_commentary(line))
				g_string_append_printf(verdict->complaint, "%s%s", verdict->complaint->len ? "\n" : "",
						       line);
			continue;
		}
		if (!g_str_has_prefix(end, ": (") || step >= image->insns->len)
			continue;

		s64 from = verdict->last_step;
		u8 opcode = from < 0 ? 0 : g_array_index(image->insns, struct bpf_insn, from).code;

		if (step <= from && BPF_OP(opcode) != BPF_EXIT && BPF_OP(opcode) != BPF_CALL &&
		    ++returns[from] > (verdict->loop < 0 ? 0 : returns[verdict->loop]))
			verdict->loop = from;
		if (verdict->missing_call < 0 && calls_missing_kfunc(image, step))
			verdict->missing_call = step;
		verdict->last_step = step;
		g_string_truncate(verdict->complaint, 0);
	}
}

static bool is_users(const struct pl_line *line)
{
	return line && line->number && !strstr(line->file, PL_HEADER_DIRECTORY "/");
}

static s64 deepest_stack_use(const struct pl_image *image)
{
	s64 found = -1;
	s32 deepest = 0;

	for (guint i = 1; i < image->insns->len; i++) {
		const struct bpf_insn *insn = &g_array_index(image->insns, struct bpf_insn, i);
		bool is_store = BPF_CLASS(insn->code) == BPF_STX || BPF_CLASS(insn->code) == BPF_ST;
		bool is_address = insn->code == (BPF_ALU64 | BPF_ADD | BPF_K) && insn[-1].src_reg == PL_FP;
		s32 offset = 0;

		if (is_address)
			offset = insn->imm;
		else if (is_store && insn->dst_reg == PL_FP)
			offset = insn->off;
		if (offset < deepest && is_users(image->lines->pdata[i])) {
			deepest = offset;
			found = i;
		}
	}
	return found;
}

/* Older verifiers find it before they take a step. */
static s64 missing_kfunc(const struct pl_image *image)
{
	for (guint i = 0; i < image->insns->len; i++)
		if (calls_missing_kfunc(image, i))
			return i;
	return -1;
}

/* Some complaints come before any step is taken, and name their instruction. */
static s64 named_instruction(const char *complaint)
{
	const char *word = strstr(complaint, "insn ");

	return word && g_ascii_isdigit(word[5]) ? g_ascii_strtoll(word + 5, NULL, 10) : -1;
}

static s64 locate(const struct verdict *verdict, const struct rule *rule, const struct pl_image *image)
{
	if (verdict->missing_call >= 0)
		return verdict->missing_call;
	if (rule && rule->place == AT_DEEPEST_STACK)
		return deepest_stack_use(image);
	if (rule && rule->place == AT_MISSING_KFUNC && verdict->last_step < 0)
		return missing_kfunc(image);
	if (rule && rule->place == AT_LOOP && verdict->loop >= 0)
		return verdict->loop;
	return verdict->last_step >= 0 ? verdict->last_step : named_instruction(verdict->complaint->str);
}

/* Code from probelet's headers, or that the loader added, belongs to the user's line before it. */
static const struct pl_line *users_line(const struct pl_image *image, s64 instruction)
{
	for (s64 i = MIN(instruction, (s64)image->lines->len - 1); i >= 0; i--)
		if (is_users(image->lines->pdata[i]))
			return image->lines->pdata[i];
	return NULL;
}

static void append_place(GString *text, const struct pl_line *line)
{
	const char *file = line->file;

	while (g_str_has_prefix(file, "./"))
		file += 2;
	g_string_append_printf(text, "%s:%u: ", file, line->number);
}

static void append_source(GString *text, const struct pl_line *line)
{
	g_autofree char *source = g_strstrip(g_strndup(line->text ?: "", MAX_QUOTED));

	if (*source)
		g_string_append_printf(text, "    %s\n", source);
}

static const struct rule *find_rule(const char *complaint, GMatchInfo **match)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		g_autoptr(GRegex) regex = g_regex_new(rules[i].pattern, G_REGEX_RAW, 0, NULL);

		if (g_regex_match(regex, complaint, 0, match))
			return &rules[i];
		g_clear_pointer(match, g_match_info_free);
	}
	return NULL;
}

char *pl_explain_rejection(const char *log, const struct pl_image *image, const char *site_name,
			   enum bpf_prog_type type)
{
	g_autoptr(GString) complaint = g_string_new(NULL);
	struct verdict verdict = { complaint, -1, -1, -1 };
	g_autoptr(GMatchInfo) match = NULL;

	read_log(log, image, &verdict);

	/* The verifier steps over such a call, and may then complain of what follows from its having no effect. */
	const struct rule *rule =
		find_rule(verdict.missing_call >= 0 ? MISSING_KFUNC_COMPLAINT : complaint->str, &match);
	const struct pl_line *line = users_line(image, locate(&verdict, rule, image));
	GString *text = g_string_new(NULL);

	if (rule && rule->place == AT_MISSING_KFUNC && line &&
	    g_regex_match_simple(LOOP_MACROS, line->text ?: "", G_REGEX_RAW, 0))
		rule = &missing_loop_kfuncs;
	if (line)
		append_place(text, line);
	g_string_append_printf(text, "the kernel rejects %s\n", site_name);
	if (line)
		append_source(text, line);
	if (rule) {
		g_autofree char *cause = g_match_info_expand_references(match, rule->cause, NULL);

		g_string_append_printf(text, "cause: %s\nfix: %s\n", cause, rule->fix);
	}

	g_auto(GStrv) said = g_strsplit(complaint->str, "\n", 4);

	for (int i = 0; i < 3 && said[i]; i++)
		g_string_append_printf(text, "verifier: %.*s\n", MAX_QUOTED, said[i]);
	g_string_append_printf(text, "-v shows the verifier's whole log for this %s program",
			       libbpf_bpf_prog_type_str(type));
	return g_string_free(text, false);
}
