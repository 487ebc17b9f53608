#include "filter/bpf/sample_fields.h"

#include <bpf/btf.h>
#include <linux/bpf_perf_event.h>

#include "arch/arch.h"
#include "kernel/procfs.h"

struct pl_access pl_access_for_records(const struct pl_event *event)
{
	return (struct pl_access){
		.direct_raw_size = event->fields ? event->fields->size : 0,
		.raw_comes_later = event->role == PL_ROLE_PRINT,
		.in_pid_namespace = pl_proc_in_pid_namespace(),
	};
}

static const struct pl_type *kernel_struct(struct pl_types *types, const struct btf *btf, const char *name)
{
	s32 id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? pl_type_from_btf(types, btf, id, NULL) : NULL;
}

static bool has_member(const struct pl_type *type, const char *path)
{
	struct pl_member member;

	return type && pl_type_find(type, path, &member);
}

u32 pl_access_offset(const struct pl_type *type, const char *path)
{
	struct pl_member member = {};

	pl_type_find(type, path, &member);
	return member.bit_offset / 8;
}

/* Linux 6.2 has the function, but fills the sample only afterwards. dyn_size came with the change of that order. */
static bool fills_sample_first(const struct pl_access *access)
{
	for (const struct pl_sample_term *term = pl_sample_terms; term->name; term++)
		if (term->word.member && !has_member(access->sample_data, term->word.member))
			return false;
	return has_member(access->sample_data, "dyn_size") && has_member(access->context, "data") &&
	       has_member(access->raw_record, "frag.data") && has_member(access->branch_stack, "nr");
}

struct pl_access pl_access_for_samples(struct pl_types *types, const struct btf *btf)
{
	struct pl_access access = { .is_sampling = true, .in_pid_namespace = pl_proc_in_pid_namespace() };

	if (!btf)
		return access;
	access.context = kernel_struct(types, btf, "bpf_perf_event_data_kern");
	access.sample_data = kernel_struct(types, btf, "perf_sample_data");
	access.raw_record = kernel_struct(types, btf, "perf_raw_record");
	access.branch_stack = kernel_struct(types, btf, "perf_branch_stack");

	s32 cast = btf__find_by_name_kind(btf, "bpf_cast_to_kern_ctx", BTF_KIND_FUNC);

	if (cast > 0 && fills_sample_first(&access))
		access.cast_function = cast;
	return access;
}

const char *pl_access_obstacle(const struct pl_access *access, const struct pl_sample_term *term)
{
	const char *unfilled =
		access->is_sampling ? "this kernel does not show BPF a whole sample (bpf_cast_to_kern_ctx, Linux 6.3)"
				    : "it is known only once the record is written";

	if (access->cast_function || (!term && !access->is_sampling && !access->raw_comes_later))
		return NULL;
	switch (term ? term->word.origin : PL_ORIGIN_NONE) {
	case PL_ORIGIN_NONE:
		return unfilled;
	case PL_ORIGIN_IP:
	case PL_ORIGIN_PERIOD:
		return access->is_sampling ? NULL : unfilled;
	case PL_ORIGIN_ADDR:
		return access->context && access->sample_data ? NULL : unfilled;
	case PL_ORIGIN_CGROUP: /* the helper knows only version 2, and a sample may go by version 1 */
		return access->is_sampling && term->word.member ? unfilled : NULL;
	case PL_ORIGIN_PID:
	case PL_ORIGIN_TID:
		return access->in_pid_namespace ? "BPF sees other pids than this pid namespace does" : NULL;
	default:
		return NULL;
	}
}

struct pl_access_code pl_access_code_of(const struct pl_access *access, struct pl_asm *code)
{
	return (struct pl_access_code){ access, code, .scratch = pl_asm_alloc(code, PL_SCRATCH_SIZE) };
}

void pl_access_read(const struct pl_access_code *out, u8 base, u32 offset, u32 size)
{
	pl_asm_address(out->code, BPF_REG_3, base, (s32)offset);
	pl_asm_store_imm(out->code, sizeof(u64), PL_FP, out->scratch, 0);
	pl_asm_address(out->code, BPF_REG_1, PL_FP, out->scratch);
	pl_asm_set(out->code, BPF_REG_2, size);
	pl_asm_helper(out->code, BPF_FUNC_probe_read_kernel);
	pl_asm_load(out->code, sizeof(u64), BPF_REG_0, PL_FP, out->scratch);
}

void pl_access_find_sample(const struct pl_access_code *out)
{
	if (!out->access->cast_function)
		return;
	pl_asm_mov(out->code, BPF_REG_1, PL_REG_CONTEXT);
	pl_asm_kfunc(out->code, out->access->cast_function);
	pl_asm_load(out->code, sizeof(u64), PL_REG_SAMPLE_DATA, BPF_REG_0,
		    (s16)pl_access_offset(out->access->context, "data"));
}

/* An event with no raw data records four zero bytes, and reading the address 0 gives zeros too. */
void pl_access_find_raw(const struct pl_access_code *out)
{
	const struct pl_access *access = out->access;
	struct pl_asm *code = out->code;
	pl_label done = pl_asm_label(code);

	pl_access_read(out, PL_REG_SAMPLE_DATA, pl_access_offset(access->sample_data, "raw"), sizeof(u64));
	pl_asm_mov(code, PL_REG_RAW, BPF_REG_0);
	pl_asm_set(code, PL_REG_RAW_SIZE, sizeof(u32));
	pl_asm_jump_imm(code, BPF_JEQ, PL_REG_RAW, 0, done);
	pl_access_read(out, PL_REG_RAW, pl_access_offset(access->raw_record, "frag.size"), sizeof(u32));
	pl_asm_mov(code, PL_REG_RAW_SIZE, BPF_REG_0);
	pl_access_read(out, PL_REG_RAW, pl_access_offset(access->raw_record, "frag.data"), sizeof(u64));
	pl_asm_mov(code, PL_REG_RAW, BPF_REG_0);
	pl_asm_place(code, done);
}

/* Linux 6.1 leaves an address of 0 unwritten and says so in sample_flags, so the context's may be stale stack. */
static void load_unfilled_address(const struct pl_access_code *out)
{
	const struct pl_access *access = out->access;
	pl_label done = pl_asm_label(out->code);

	if (has_member(access->sample_data, "sample_flags")) {
		pl_access_read(out, PL_REG_CONTEXT, pl_access_offset(access->context, "data"), sizeof(u64));
		pl_access_read(out, BPF_REG_0, pl_access_offset(access->sample_data, "sample_flags"), sizeof(u64));
		pl_asm_alu_imm(out->code, BPF_AND, BPF_REG_0, PERF_SAMPLE_ADDR);
		pl_asm_jump_imm(out->code, BPF_JEQ, BPF_REG_0, 0, done);
	}
	pl_asm_load(out->code, sizeof(u64), BPF_REG_0, PL_REG_CONTEXT, offsetof(struct bpf_perf_event_data, addr));
	pl_asm_place(out->code, done);
}

static void take_half(struct pl_asm *code, bool is_high)
{
	if (is_high)
		pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, 32);
	else
		pl_asm_extend(code, BPF_REG_0, 32, false);
}

static void load_from_origin(const struct pl_access_code *out, enum pl_origin origin)
{
	struct pl_asm *code = out->code;

	switch (origin) {
	case PL_ORIGIN_IP:
		pl_asm_load(code, sizeof(u64), BPF_REG_0, PL_REG_CONTEXT,
			    (s16)pl_machine.registers[pl_machine.ip].offset);
		break;
	case PL_ORIGIN_PERIOD:
		pl_asm_load(code, sizeof(u64), BPF_REG_0, PL_REG_CONTEXT,
			    offsetof(struct bpf_perf_event_data, sample_period));
		break;
	case PL_ORIGIN_ADDR:
		load_unfilled_address(out);
		break;
	case PL_ORIGIN_PID:
	case PL_ORIGIN_TID:
		if (out->current_ids)
			pl_asm_call(code, out->current_ids);
		else
			pl_asm_helper(code, BPF_FUNC_get_current_pid_tgid);
		take_half(code, origin == PL_ORIGIN_PID);
		break;
	case PL_ORIGIN_UID:
	case PL_ORIGIN_GID:
		pl_asm_helper(code, BPF_FUNC_get_current_uid_gid);
		take_half(code, origin == PL_ORIGIN_GID);
		break;
	case PL_ORIGIN_CPU:
		pl_asm_helper(code, BPF_FUNC_get_smp_processor_id);
		take_half(code, false);
		break;
	case PL_ORIGIN_CGROUP:
		pl_asm_helper(code, BPF_FUNC_get_current_cgroup_id);
		break;
	case PL_ORIGIN_NONE:
		g_assert_not_reached();
	}
}

static void take_bits(struct pl_asm *code, u8 reg, struct pl_bit_range range)
{
	pl_asm_alu_imm(code, BPF_LSH, reg, 64 - range.shift - range.width);
	pl_asm_alu_imm(code, BPF_RSH, reg, 64 - range.width);
}

void pl_access_term(const struct pl_access_code *out, const struct pl_sample_term *term)
{
	struct pl_asm *code = out->code;

	if (!out->access->cast_function || !term->word.member) {
		load_from_origin(out, term->word.origin);
		return;
	}
	pl_asm_load(code, term->word.size, BPF_REG_0, PL_REG_SAMPLE_DATA,
		    (s16)pl_access_offset(out->access->sample_data, term->word.member));
	if (term->ranges[1].width) {
		pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
		take_bits(code, BPF_REG_1, term->ranges[1]);
		pl_asm_alu_imm(code, BPF_LSH, BPF_REG_1, term->ranges[0].width);
	}
	if (term->ranges[0].width)
		take_bits(code, BPF_REG_0, term->ranges[0]);
	if (term->ranges[1].width)
		pl_asm_alu(code, BPF_OR, BPF_REG_0, BPF_REG_1);
}
