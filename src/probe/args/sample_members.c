#include "probe/args/sample_members.h"

#include <bpf/btf.h>

#include "arch/arch.h"
#include "filter/names.h"
#include "object/script.h"

/* In a tracepoint's context, a pointer stands where the record has its common fields. */
#define TRACEPOINT_HEAD 8

struct member {
	char *name; /* as --filter has it, after "sample." */
	u32 offset, size;
};

struct pl_sample_members {
	const struct pl_event *event;
	struct pl_access access;
	u32 size;
	GArray *used; /* struct member */
};

/* A member that is no term of --filter, and the code that leaves it in r0. */
struct extra {
	const char *name;
	void (*load)(const struct pl_access_code *out, const struct pl_event *event);
	bool in_tracepoints;
	const char *described;
	u64 sample_bits; /* when there are any, it is in the sample's own memory */
};

/* A tracepoint's record ends with its fields, or with the last of the strings that they locate. */
static void measure_tracepoint(const struct pl_access_code *out, const struct pl_type *fields)
{
	struct pl_asm *code = out->code;

	pl_asm_set(code, PL_REG_RAW_SIZE, fields->size);
	for (const struct pl_member *field = fields->members; field < fields->members + fields->count; field++) {
		if (field->type->kind != PL_TYPE_STRING && field->type->kind != PL_TYPE_SEQUENCE)
			continue;

		pl_label inside = pl_asm_label(code);
		s16 offset = (s16)(field->bit_offset / 8);

		pl_asm_load(code, sizeof(u16), BPF_REG_0, PL_REG_CONTEXT, offset);
		pl_asm_load(code, sizeof(u16), BPF_REG_1, PL_REG_CONTEXT, (s16)(offset + sizeof(u16)));
		pl_asm_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
		pl_asm_address(code, BPF_REG_0, BPF_REG_0, field->type->is_relative ? offset + (s32)sizeof(u32) : 0);
		pl_asm_jump(code, BPF_JLE, BPF_REG_0, PL_REG_RAW_SIZE, inside);
		pl_asm_mov(code, PL_REG_RAW_SIZE, BPF_REG_0);
		pl_asm_place(code, inside);
	}
}

static void load_raw_size(const struct pl_access_code *out, const struct pl_event *event)
{
	pl_label done = pl_asm_label(out->code);

	if (out->access->is_sampling) {
		pl_access_find_raw(out);
		pl_asm_set(out->code, BPF_REG_0, 0);
		pl_asm_jump_imm(out->code, BPF_JEQ, PL_REG_RAW, 0, done);
	} else {
		measure_tracepoint(out, event->fields);
	}
	pl_asm_mov(out->code, BPF_REG_0, PL_REG_RAW_SIZE);
	pl_asm_place(out->code, done);
}

static void load_raw(const struct pl_access_code *out, const struct pl_event *event)
{
	if (out->access->is_sampling)
		pl_access_find_raw(out);
	pl_asm_mov(out->code, BPF_REG_0, out->access->is_sampling ? PL_REG_RAW : PL_REG_CONTEXT);
}

static void load_raw_start(const struct pl_access_code *out, const struct pl_event *event)
{
	pl_asm_set(out->code, BPF_REG_0, out->access->is_sampling ? 0 : TRACEPOINT_HEAD);
}

static void load_pointer(const struct pl_access_code *out, const char *member)
{
	pl_access_read(out, PL_REG_SAMPLE_DATA, pl_access_offset(out->access->sample_data, member), sizeof(u64));
}

/* A call chain is its length and then its entries, as in a record. */
static void load_callchain_count(const struct pl_access_code *out, const struct pl_event *event)
{
	load_pointer(out, "callchain");
	pl_access_read(out, BPF_REG_0, 0, sizeof(u64));
}

static void load_callchain(const struct pl_access_code *out, const struct pl_event *event)
{
	load_pointer(out, "callchain");
	pl_asm_alu_imm(out->code, BPF_ADD, BPF_REG_0, sizeof(u64));
}

static void load_branch_count(const struct pl_access_code *out, const struct pl_event *event)
{
	load_pointer(out, "br_stack");
	pl_access_read(out, BPF_REG_0, pl_access_offset(out->access->branch_stack, "nr"), sizeof(u64));
}

static void load_branches(const struct pl_access_code *out, const struct pl_event *event)
{
	load_pointer(out, "br_stack");
	pl_asm_alu_imm(out->code, BPF_ADD, BPF_REG_0, (s32)pl_access_offset(out->access->branch_stack, "entries"));
}

/* Either kind of context starts with the pointer to the registers. */
static void load_registers(const struct pl_access_code *out, const struct pl_event *event)
{
	pl_access_read(out, PL_REG_CONTEXT, 0, sizeof(u64));
}

static void load_user_registers(const struct pl_access_code *out, const struct pl_event *event)
{
	pl_asm_helper(out->code, BPF_FUNC_get_current_task_btf);
	pl_asm_mov(out->code, BPF_REG_1, BPF_REG_0);
	pl_asm_helper(out->code, BPF_FUNC_task_pt_regs);
}

static void load_user_stack(const struct pl_access_code *out, const struct pl_event *event)
{
	load_user_registers(out, event);
	pl_access_read(out, BPF_REG_0, pl_machine.registers[pl_machine.sp].offset, sizeof(u64));
}

static void load_count(const struct pl_access_code *out, const struct pl_event *event)
{
	s16 slot = pl_asm_alloc(out->code, sizeof(struct bpf_perf_event_value));

	pl_asm_mov(out->code, BPF_REG_1, PL_REG_CONTEXT);
	pl_asm_address(out->code, BPF_REG_2, PL_FP, slot);
	pl_asm_set(out->code, BPF_REG_3, sizeof(struct bpf_perf_event_value));
	pl_asm_helper(out->code, BPF_FUNC_perf_prog_read_value);
	pl_asm_load(out->code, sizeof(u64), BPF_REG_0, PL_FP, slot);
}

static const struct extra extras[] = {
	{ "raw_size", load_raw_size, true, "the raw record", PERF_SAMPLE_RAW },
	{ "pl_raw", load_raw, true, "the raw record", PERF_SAMPLE_RAW },
	{ "pl_raw_start", load_raw_start, .in_tracepoints = true },
	{ "callchain_count", load_callchain_count, false, "the call chain", PERF_SAMPLE_CALLCHAIN },
	{ "pl_callchain", load_callchain, false, "the call chain", PERF_SAMPLE_CALLCHAIN },
	{ "branch_count", load_branch_count, false, "the branch stack", PERF_SAMPLE_BRANCH_STACK },
	{ "pl_branches", load_branches, false, "the branch stack", PERF_SAMPLE_BRANCH_STACK },
	{ "pl_regs", load_registers, .in_tracepoints = true },
	{ "pl_user_regs", load_user_registers, .in_tracepoints = true },
	{ "pl_user_stack", load_user_stack, .in_tracepoints = true },
	{ "count", load_count, .described = "sample->count" },
};

static const struct extra *find_extra(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
		if (!strcmp(extras[i].name, name))
			return &extras[i];
	return NULL;
}

/* A tracepoint's field of the same name is not meant. */
static struct pl_meaning meaning_of(const struct pl_sample_members *members, const char *name)
{
	g_autofree char *term = g_strconcat("sample.", name, NULL);

	return pl_meaning_of(term, members->event, PL_FILTER_LIVE);
}

/* Stores a member in the struct whose address is at @base_slot. */
static void fill_member(const struct pl_sample_members *members, const struct member *member,
			const struct pl_access_code *out, s16 base_slot)
{
	const struct extra *extra = find_extra(member->name);
	struct pl_meaning meaning = meaning_of(members, member->name);
	struct pl_asm *code = out->code;

	if (extra) {
		extra->load(out, members->event);
	} else if (meaning.kind == PL_MEANS_ATTR) {
		pl_asm_set(code, BPF_REG_0, meaning.attr_value);
	} else if (meaning.datum.kind == PL_DATUM_TERM) {
		pl_access_term(out, meaning.datum.term);
	} else {
		pl_asm_load(code, sizeof(u64), BPF_REG_1, PL_FP, base_slot);
		pl_asm_alu_imm(code, BPF_ADD, BPF_REG_1, (s32)member->offset);
		pl_asm_set(code, BPF_REG_2, member->size);
		pl_asm_helper(code, BPF_FUNC_get_current_comm);
		return;
	}
	pl_asm_load(code, sizeof(u64), BPF_REG_1, PL_FP, base_slot);
	pl_asm_store(code, member->size, BPF_REG_1, (s16)member->offset, BPF_REG_0);
}

void pl_sample_members_fetch(const struct pl_sample_members *members, const struct pl_routines *routines,
			     struct pl_asm *code)
{
	struct pl_access_code out = pl_access_code_of(&members->access, code);
	s16 base_slot = pl_asm_alloc(code, sizeof(u64));

	out.current_ids = routines->current_ids;
	pl_asm_store(code, sizeof(u64), PL_FP, base_slot, BPF_REG_8);
	pl_access_find_sample(&out);
	for (guint i = 0; i < members->used->len; i++)
		fill_member(members, &g_array_index(members->used, struct member, i), &out, base_slot);
	pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
	pl_asm_load(code, sizeof(u64), BPF_REG_2, PL_FP, base_slot);
}

/* Appends the used members of @type, which stands at @offset, as --filter would name them. */
static void find_members(const struct pl_probe *probe, const struct btf_type *type, u32 offset, const char *prefix,
			 GArray *members)
{
	for (u32 i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *field = &btf_members(type)[i];
		const char *name = btf__name_by_offset(probe->btf, field->name_off);
		g_autofree char *key = g_strjoin(".", btf__name_by_offset(probe->btf, type->name_off), name, NULL);
		struct member member = { NULL, offset + btf_member_bit_offset(type, i) / 8,
					 btf__resolve_size(probe->btf, field->type) };

		if (!*prefix && !strcmp(name, "attr")) {
			find_members(probe, btf__type_by_id(probe->btf, field->type), member.offset, "attr.", members);
		} else if (g_hash_table_contains(probe->script->used_fields, key)) {
			member.name = g_strconcat(prefix, name, NULL);
			g_array_append_val(members, member);
		}
	}
}

static const char *obstacle_to(const struct pl_sample_members *members, const struct extra *extra,
			       const struct pl_meaning *meaning)
{
	const struct pl_access *access = &members->access;

	if (!access->is_sampling && (extra ? !extra->in_tracepoints : meaning->kind == PL_MEANS_ABSENT))
		return "only a sampled event has that";
	if (extra && extra->load == load_count && members->event->attr.inherit)
		return "the kernel does not read a counter that children inherit; add -i";
	if (extra ? !extra->sample_bits : !meaning->datum.term)
		return NULL;
	return pl_access_obstacle(access, meaning->datum.term);
}

static bool require_member(const struct pl_sample_members *members, const char *path, const char *name,
			   struct perf_event_attr *attr, GError **error)
{
	const struct extra *extra = find_extra(name);
	struct pl_meaning meaning = meaning_of(members, name);
	const char *obstacle = obstacle_to(members, extra, &meaning);

	if (!extra && meaning.kind == PL_MEANS_NOTHING)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s reads sample->%s, which needs a newer probelet", path, name);
	if (obstacle)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s cannot read %s%s for %s, because %s%s", path,
			       extra ? "" : "sample->", extra ? extra->described : name, members->event->name, obstacle,
			       !extra && members->access.is_sampling ? "; a --filter expression can test it" : "");
	if (members->access.is_sampling)
		pl_attr_require(attr, extra ? extra->sample_bits : meaning.sample_bits);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && !attr->branch_sample_type)
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	return true;
}

static void clear_member(void *member)
{
	g_free(((struct member *)member)->name);
}

struct pl_sample_members *pl_sample_members_new(const struct pl_probe *probe, struct pl_event *event,
						const struct pl_access *access, GError **error)
{
	s32 id = probe->btf ? btf__find_by_name_kind(probe->btf, "pl_sample", BTF_KIND_STRUCT) : -1;

	if (id <= 0) {
		pl_fail(error, PL_ERROR_SCRIPT, "%s has lost its BTF; make it again with probelet build",
			probe->script_path);
		return NULL;
	}

	const struct btf_type *type = btf__type_by_id(probe->btf, id);
	g_autoptr(pl_sample_members) members = g_new(struct pl_sample_members, 1);

	*members = (struct pl_sample_members){ event, *access, type->size,
					       g_array_new(FALSE, FALSE, sizeof(struct member)) };
	/* The runtime's current_ids() knows the namespace's pids. */
	members->access.in_pid_namespace = false;
	g_array_set_clear_func(members->used, clear_member);
	find_members(probe, type, 0, "", members->used);
	for (guint i = 0; i < members->used->len; i++)
		if (!require_member(members, probe->script_path, g_array_index(members->used, struct member, i).name,
				    &event->attr, error))
			return NULL;
	return g_steal_pointer(&members);
}

void pl_sample_members_free(struct pl_sample_members *members)
{
	if (!members)
		return;
	g_array_unref(members->used);
	g_free(members);
}

u32 pl_sample_members_size(const struct pl_sample_members *members)
{
	return members->size;
}
